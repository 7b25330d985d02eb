-- Everything that an end-to-end spec needs. Each module's file describes its part.
-- Start things inside a test or its before_each: they end when that test does.
local caucus = require "spec.support.caucus"
local loop = require "spec.support.loop"
local process = require "spec.support.process"

return {
  run = caucus.run,
  spawn = caucus.spawn,
  start_agent = caucus.start_agent,
  binary = caucus.binary,
  sanitized = caucus.sanitized,
  FULL_STDOUT = caucus.FULL_STDOUT,

  redis = require "spec.support.redis",
  nats = require "spec.support.nats",
  rabbitmq = require "spec.support.rabbitmq",
  upstream = require "spec.support.upstream",
  certificate = require "spec.support.certificate",
  folder = require "spec.support.folder",
  free_port = require("spec.support.tcp").free_port,
  spawn_program = process.spawn,
  output_of = process.output_of,

  eventually = loop.eventually,
  pause = loop.pause,
  now = loop.now,
  defer = require("spec.support.cleanup").defer,

  http = require "spec.support.http",
  json = require "spec.support.json",
  merge = caucus.merge,
}
