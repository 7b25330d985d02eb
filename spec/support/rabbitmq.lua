-- A real RabbitMQ, on loopback only. It takes seconds to start, so unlike other servers it outlives
-- the test: start it in `lazy_setup`, and call `close` in `lazy_teardown`.
-- Fields: url and tls_url (both for the guest), certificate, process.
local cleanup = require "spec.support.cleanup"
local new_certificate = require "spec.support.certificate"
local new_folder = require "spec.support.folder"
local process = require "spec.support.process"
local tcp = require "spec.support.tcp"

local Rabbit = {}
Rabbit.__index = Rabbit

local CONFIGURATION = [[
listeners.ssl.1 = 127.0.0.1:%d
ssl_options.certfile = %s
ssl_options.keyfile = %s
heartbeat = %d
]]

local function prepare(self, heartbeat)
  local port, tls_port, mapper_port = tcp.free_port(), tcp.free_port(), tcp.free_port()
  self.certificate = new_certificate "IP:127.0.0.1"
  self.url, self.tls_url = "amqp://127.0.0.1:" .. port, "amqps://127.0.0.1:" .. tls_port
  self.folder = new_folder {
    ["env.conf"] = "",
    ["plugins"] = "[].\n",
    ["rabbitmq.conf"] = CONFIGURATION:format(
      tls_port, self.certificate.file, self.certificate.key, heartbeat),
  }
  self.env = {
    LANG = "C.UTF-8",
    HOME = self.folder:path(),
    RUNNING_UNDER_SYSTEMD = "true", -- the script then becomes the server, so signals reach that
    ERL_EPMD_ADDRESS = tcp.HOST,
    ERL_EPMD_PORT = mapper_port,
    ERL_AFLAGS = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS = "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
    RABBITMQ_NODENAME = ("caucus%d@localhost"):format(port),
    RABBITMQ_NODE_IP_ADDRESS = tcp.HOST,
    RABBITMQ_NODE_PORT = port,
    RABBITMQ_DIST_PORT = tcp.free_port(),
    RABBITMQ_MNESIA_BASE = self.folder:path "data",
    RABBITMQ_LOG_BASE = self.folder:path "log",
    RABBITMQ_CONF_ENV_FILE = self.folder:path "env.conf",
    RABBITMQ_CONFIG_FILE = self.folder:path "rabbitmq.conf",
    RABBITMQ_ADVANCED_CONFIG_FILE = self.folder:path "advanced.config",
    RABBITMQ_ENABLED_PLUGINS_FILE = self.folder:path "plugins",
  }
  tcp.await(mapper_port, process.spawn { "epmd", "-address", tcp.HOST, "-port", mapper_port })
end

-- Does nothing while it runs.
function Rabbit:start()
  if self.release_server then return end
  self.release_server = cleanup.hold(function()
    -- The one on PATH is a wrapper that changes user.
    self.process = process.spawn({ "/usr/lib/rabbitmq/bin/rabbitmq-server" },
      { env = self.env, cwd = self.folder:path() })
    self.process:wait_until(function()
      return self.process:output("completed with")[1]
    end, "RabbitMQ to start", 120)
  end)
end

function Rabbit:stop()
  self.process:stop()
  self.release_server()
  self.release_server = nil
end

function Rabbit:close()
  if self.release_server then self.release_server() end
  self.release_rest()
end

-- Options: heartbeat, the longest that it allows, in seconds.
return function(options)
  local self = setmetatable({}, Rabbit)
  self.release_rest = cleanup.hold(function() prepare(self, (options or {}).heartbeat or 60) end)
  local started, problem = pcall(self.start, self)
  if not started then self:close() end
  return assert(started and self, problem)
end
