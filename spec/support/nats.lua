-- A real nats-server. Fields: url (without credentials), port, process, and creds, the path of the
-- credentials file if there is one. See also bus.lua.
local Bus = require "spec.support.bus"
local http = require "spec.support.http"
local json = require "spec.support.json"
local new_folder = require "spec.support.folder"
local new_operator = require "spec.support.nats_operator"
local process = require "spec.support.process"
local tcp = require "spec.support.tcp"

local Nats = setmetatable({ name = "NATS" }, Bus)
Nats.__index = Nats

-- The words of one line from the server; for a message, also its data and its raw headers.
local function parse_operation(buffer, position)
  local line, after = buffer:match("^([^\r]*)\r\n()", position)
  if not line then return end
  local words = { line = line }
  for word in line:gmatch "%S+" do
    table.insert(words, word)
  end
  if words[1] ~= "MSG" and words[1] ~= "HMSG" then return words, after end
  local size = tonumber(table.remove(words))
  local header_size = words[1] == "HMSG" and tonumber(table.remove(words)) or 0
  if #buffer < after + size + 1 then return end
  words.headers = header_size > 0 and buffer:sub(after, after + header_size - 1) or nil
  words.data = buffer:sub(after + header_size, after + size - 1)
  return words, after + size + 2
end

local function receive(self, operation)
  if operation.data then
    local message = {
      channel = operation[2], reply = operation[4],
      headers = operation.headers, data = operation.data,
    }
    local subscription = self.subscriptions[tonumber(operation[3])]
    table.insert(subscription.messages, message)
    if subscription.on_message then subscription.on_message(message) end
  elseif operation[1] == "PING" then
    self.connection:write "PONG\r\n"
  elseif operation[1] == "PONG" then
    self.pongs = self.pongs + 1
  elseif operation[1] == "-ERR" then
    error("NATS refused the specs' own client: " .. operation.line)
  end
end

local function configure(self, tls)
  local options = self.options
  local lines = {
    ("listen: %s:%d\nhttp: %s:%d"):format(tcp.HOST, self.port, tcp.HOST, self.monitor_port),
    options.configuration or "",
    self.operator and self.operator.configuration or "",
    options.token and ("authorization { token: %q }"):format(options.token) or "",
    options.user
      and ("authorization { user: %q, password: %q }"):format(options.user, options.password) or "",
    options.jetstream and ("jetstream { store_dir: %q }"):format(self.folder:path()) or "",
    tls and ("tls { cert_file: %q, key_file: %q, timeout: 10 }"):format(tls.file, tls.key) or "",
  }
  return self.folder:write("nats.conf", table.concat(lines, "\n"))
end

function Nats:start()
  local options = self.options
  self.process = process.spawn { "nats-server", "--config", configure(self) }
  self.process:wait_for_log "Server is ready"
  self.pongs, self.subscriptions = 0, {}
  self.connection = tcp.await(self.port, self.process)
  self.connection:read(parse_operation, function(operation) receive(self, operation) end)
  self.connection:write("CONNECT " .. json.encode {
    verbose = false, headers = true, auth_token = options.token, user = options.user,
    pass = options.password, jwt = self.operator and self.operator.bearer,
  } .. "\r\n")
  self:flush()
  -- The specs' client has no TLS, so it gets in first; a reload leaves it connected.
  if options.tls then
    configure(self, options.tls)
    self.process:signal "sighup"
    self.process:wait_for_log "Reloaded server configuration"
  end
end

-- Does not wait. While the server is down the message is lost, as a real one would be.
-- Options: reply, a subject; headers, by name.
function Nats:publish(subject, message, options)
  options = options or {}
  local text, route = Bus.text_of(message), subject .. " " .. (options.reply or "")
  if not options.headers then
    return self.connection:write(("PUB %s %d\r\n"):format(route, #text) .. text .. "\r\n")
  end
  local head = "NATS/1.0\r\n"
  for name, value in pairs(options.headers) do
    head = head .. name .. ": " .. value .. "\r\n"
  end
  head = head .. "\r\n"
  self.connection:write(
    ("HPUB %s %d %d\r\n"):format(route, #head, #head + #text) .. head .. text .. "\r\n")
end

-- Waits until the server has taken everything published so far.
function Nats:flush()
  local before = self.pongs
  self.connection:write "PING\r\n"
  self.process:wait_until(function() return self.pongs > before end, "NATS's reply")
end

-- What the server's monitoring page of that name says, such as "connz".
function Nats:monitor(page)
  return http.get(("http://%s:%d/%s"):format(tcp.HOST, self.monitor_port, page)).json
end

function Nats:subscribers(subject)
  local count = 0
  for _, connection in ipairs(self:monitor("connz?subs=1").connections) do
    for _, subscribed in ipairs(connection.subscriptions_list or {}) do
      if subscribed == subject then count = count + 1 end
    end
  end
  return count
end

-- Returns a list that gains { channel, data, reply, headers } for each message, until the server
-- stops. `on_message` is optional; it may publish, but not wait.
function Nats:subscribe(subject, on_message)
  local messages = {}
  table.insert(self.subscriptions, { messages = messages, on_message = on_message })
  self.connection:write(("SUB %s %d\r\n"):format(subject, #self.subscriptions))
  self:flush()
  return messages
end

-- The variables that lead an agent here.
function Nats:environment()
  local options = self.options
  return {
    NATS_URL = self.url, NATS_TOKEN = options.token, NATS_CREDS = self.creds,
    NATS_USER = options.user, NATS_PASS = options.password,
    CAUCUS_CA_FILE = options.tls and options.tls.file,
  }
end

-- Options: token; user and password; creds = true; tls, a certificate; jetstream = true;
-- configuration, more lines for the server's file.
return function(options)
  options = options or {}
  local self = setmetatable({ options = options, folder = new_folder() }, Nats)
  self.port, self.monitor_port = tcp.free_port(), tcp.free_port()
  self.scheme = options.tls and "tls" or "nats"
  self.url = self:url_with()
  self.operator = options.creds and new_operator(self.folder, options.jetstream)
  self.creds = self.operator and self.operator.creds
  self:start()
  return self
end
