-- What the Redis and NATS servers have in common. Each adds start, publish, subscribe, flush and
-- subscribers. A message is a string, or a table to send as JSON.
local http = require "spec.support.http"
local json = require "spec.support.json"
local loop = require "spec.support.loop"
local tcp = require "spec.support.tcp"

local Bus = {}
Bus.__index = Bus

function Bus.text_of(message)
  return type(message) == "table" and json.encode(message) or message
end

-- The server's URL with these credentials, if any.
function Bus:url_with(user, password)
  local credentials = http.escape(user or "") .. (password and ":" .. http.escape(password) or "")
  return ("%s://%s%s%s:%d"):format(
    self.scheme, credentials, credentials == "" and "" or "@", tcp.HOST, self.port)
end

function Bus:wait_for_subscriber(channel, count)
  loop.eventually(function()
    return self:subscribers(channel) >= (count or 1) or loop.pause(0.005)
  end, ("a subscriber to %s on %s"):format(channel, self.name))
end

function Bus:stop()
  self.process:stop()
end

function Bus:kill()
  self.process:kill()
end

function Bus:restart()
  self:kill()
  self:start()
end

function Bus:freeze()
  self.process:freeze()
end

function Bus:thaw()
  self.process:thaw()
end

return Bus
