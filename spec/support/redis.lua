-- A real redis-server. Fields: url (with any credentials), port, process. See also bus.lua.
local Bus = require "spec.support.bus"
local loop = require "spec.support.loop"
local new_folder = require "spec.support.folder"
local process = require "spec.support.process"
local tcp = require "spec.support.tcp"

local Redis = setmetatable({ name = "Redis" }, Bus)
Redis.__index = Redis

-- A null reply is false, and an error is { error = text }.
local function parse_reply(buffer, position)
  local kind, text, after = buffer:match("^(.)([^\r]*)\r\n()", position)
  if not kind then return end
  if kind == "+" then return text, after end
  if kind == "-" then return { error = text }, after end
  local number = tonumber(text)
  if kind == ":" then return number, after end
  if number < 0 then return false, after end
  if kind == "$" then
    if #buffer < after + number + 1 then return end
    return buffer:sub(after, after + number - 1), after + number + 2
  end
  local items = {}
  for i = 1, number do
    items[i], after = parse_reply(buffer, after)
    if not after then return end
  end
  return items, after
end

local function format_command(...)
  local parts = { ("*%d\r\n"):format(select("#", ...)) }
  for _, word in ipairs { ... } do
    table.insert(parts, "$" .. #tostring(word) .. "\r\n" .. word .. "\r\n")
  end
  return table.concat(parts)
end

-- The specs have a user and a plain port of their own, whatever the agent must use.
local function connect(self, on_reply)
  local connection = tcp.await(self.plain_port, self.process)
  connection:read(parse_reply, on_reply)
  connection:write(format_command("AUTH", "specs", "specs"))
  return connection
end

local function arguments(self)
  local options = self.options
  local command = {
    "redis-server", "--bind", tcp.HOST, "--port", self.plain_port, "--dir", self.folder:path(),
    "--save", "", "--user", "specs", "on", ">specs", "~*", "&*", "+@all",
  }
  local function add(...)
    table.move({ ... }, 1, select("#", ...), #command + 1, command)
  end
  if options.user then
    add("--user", "default", "off")
    add("--user", options.user, "on", ">" .. options.password, "~*", "+@all", "resetchannels",
      "&" .. (options.channels or "*"))
  elseif options.password then
    add("--user", "default", "on", ">" .. options.password, "~*", "&*", "+@all")
  end
  if options.tls then
    add("--tls-port", self.port, "--tls-auth-clients", "no",
      "--tls-cert-file", options.tls.file, "--tls-key-file", options.tls.key)
  end
  add(table.unpack(options.args or {}))
  return command
end

function Redis:start()
  self.process = process.spawn(arguments(self))
  local counts = { sent = 1, answered = 0 }
  self.counts = counts
  self.connection = connect(self, function(reply)
    counts.answered = counts.answered + 1
    if counts.answered == counts.wanted then counts.reply = reply end
  end)
  self:flush()
end

local function send(self, ...)
  self.counts.sent = self.counts.sent + 1
  self.connection:write(format_command(...))
end

-- Waits for the reply, and raises if it is an error.
function Redis:command(...)
  local counts = self.counts
  send(self, ...)
  counts.wanted = counts.sent
  self.process:wait_until(function() return counts.answered >= counts.wanted end, "Redis's reply")
  local reply = counts.reply
  if type(reply) == "table" and reply.error then error(reply.error, 2) end
  return reply
end

-- Does not wait. While the server is down the message is lost, as a real one would be.
function Redis:publish(channel, message)
  send(self, "PUBLISH", channel, Bus.text_of(message))
end

-- Waits until the server has taken everything published so far.
function Redis:flush()
  self:command "PING"
end

function Redis:subscribers(channel)
  return self:command("PUBSUB", "NUMSUB", channel)[2]
end

-- Returns a list that gains { channel, data } for each message, until the server stops.
function Redis:subscribe(channel)
  local messages, subscribed = {}, false
  connect(self, function(reply)
    subscribed = subscribed or reply[1] == "subscribe"
    if reply[1] == "message" then
      table.insert(messages, { channel = reply[2], data = reply[3] })
    end
  end):write(format_command("SUBSCRIBE", channel))
  loop.eventually(function() return subscribed end, "a subscription to Redis")
  return messages
end

-- The variables that lead an agent here.
function Redis:environment()
  local tls = self.options.tls
  return { VOTING_REDIS_URL = self.url, CAUCUS_CA_FILE = tls and tls.file }
end

-- Options: password; user, with channels, a pattern of those allowed; tls, a certificate; args.
return function(options)
  options = options or {}
  local self = setmetatable({ options = options, folder = new_folder() }, Redis)
  self.scheme, self.port = options.tls and "rediss" or "redis", tcp.free_port()
  self.plain_port = options.tls and tcp.free_port() or self.port
  self.url = self:url_with(options.user, options.password)
  self:start()
  return self
end
