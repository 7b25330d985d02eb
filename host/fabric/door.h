/* door.h: decides whether a prompt reaches the script. */
#pragma once

#include "net/nats_message.h"

/* A nats_receiver, for an instance. */
void door_receive(void *context, const struct nats_message *request);
