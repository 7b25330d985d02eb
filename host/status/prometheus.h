/* prometheus.h: a survey's metrics in Prometheus's text format. */
#pragma once

#include "core/survey_results.h"

#define PROMETHEUS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* The caller owns the result. */
GString *prometheus_text(const struct survey *survey);
