-- Just enough HTTP/1.1: a client, and a server that misbehaves on request.
local cleanup = require "spec.support.cleanup"
local json = require "spec.support.json"
local loop = require "spec.support.loop"
local process = require "spec.support.process"
local tcp = require "spec.support.tcp"

local http = {}

function http.escape(text)
  return (text:gsub("[^%w._~-]", function(byte) return ("%%%02X"):format(byte:byte()) end))
end

function http.unescape(text)
  return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

local function parse_chunks(message, buffer, position)
  local chunks = {}
  repeat
    local digits, first = buffer:match("^(%x+)\r\n()", position)
    local size = digits and tonumber(digits, 16)
    if not size or #buffer < first + size + 1 then return end
    table.insert(chunks, buffer:sub(first, first + size - 1))
    position = first + size + 2
  until size == 0
  message.body = table.concat(chunks)
  return message, position
end

-- A request or a response: its first line, its headers by lower-case name, and its body.
local function parse_message(buffer, position)
  local head_end = buffer:find("\r\n\r\n", position, true)
  if not head_end then return end
  local lines = buffer:sub(position, head_end + 1):gmatch "(.-)\r\n"
  local message = { line = lines(), headers = {} }
  for line in lines do
    local name, value = line:match "^([%w-]+): *(%C*)$"
    assert(name, "malformed HTTP header: " .. line)
    local earlier = message.headers[name:lower()]
    message.headers[name:lower()] = earlier and earlier .. ", " .. value or value
  end
  if message.headers["transfer-encoding"] then
    return parse_chunks(message, buffer, head_end + 4)
  end
  local after = head_end + 4 + tonumber(message.headers["content-length"] or 0)
  if #buffer + 1 < after then return end
  message.body = buffer:sub(head_end + 4, after - 1)
  return message, after
end

local function format_message(line, message, defaults)
  local body = message.json ~= nil and json.encode(message.json) or message.body or ""
  defaults["content-length"] = #body
  defaults["content-type"] = #body > 0 and "application/json" or nil
  for name, value in pairs(message.headers or {}) do
    defaults[name:lower()] = value or nil
  end
  local lines = { line }
  for name, value in pairs(defaults) do
    table.insert(lines, name .. ": " .. value)
  end
  return table.concat(lines, "\r\n") .. "\r\n\r\n" .. body
end

-- Options: headers, and body or json. Returns status, headers, body and, if it is JSON, json.
function http.request(method, url, options)
  local port, path = url:match "^http://127%.0%.0%.1:(%d+)(.*)$"
  assert(port, "specs speak only to http://127.0.0.1, not " .. url)
  local connection, response = assert(tcp.connect(tonumber(port)), url .. " is down"), nil
  connection:read(parse_message, function(message) response = message end)
  connection:write(format_message(("%s %s HTTP/1.1"):format(method, path == "" and "/" or path),
    options or {}, { host = tcp.HOST .. ":" .. port, connection = "close" }))
  loop.eventually(function() return response or connection.closed end, "an answer from " .. url)
  connection:close()
  assert(response, url .. " closed the connection without an answer")
  response.status = tonumber(response.line:match "^HTTP/1%.[01] (%d+)")
  if (response.headers["content-type"] or ""):find "^application/json" then
    response.json = json.decode(response.body)
  end
  return response
end

function http.get(url, headers)
  return http.request("GET", url, { headers = headers })
end

function http.post(url, value, headers)
  return http.request("POST", url, { json = value, headers = headers })
end

local function respond(connection, reply)
  local text = format_message(("HTTP/1.1 %d Status"):format(reply.status or 200), reply, {})
  if reply.cut ~= "all" then connection:write(reply.cut == "part" and text:sub(1, -2) or text) end
  if reply.cut then connection:finish() end
end

local Server = {}
Server.__index = Server

local function serve(self, connection, request)
  request.method, request.path = request.line:match "^(%u+) (/%g*) HTTP/1%.1$"
  assert(request.method, "malformed HTTP request: " .. request.line)
  request.time = loop.now()
  -- A handler that returns nothing may answer later, or never.
  function request.respond(reply)
    if not reply.delay then return respond(connection, reply) end
    loop.after(reply.delay, function() respond(connection, reply) end)
  end
  table.insert(self.requests, request)
  local reply = self.handler(request)
  if reply then request.respond(reply) end
end

function Server:start()
  self.stop_listening = tcp.listen(self.port, function(connection)
    connection:read(parse_message, function(request) serve(self, connection, request) end)
  end)
end

-- Drops every connection and refuses new ones, until `start`.
function Server:stop()
  self.stop_listening()
end

local function put_tls_before(port, certificate)
  local front = tcp.free_port()
  local socat = process.spawn {
    "socat",
    ("OPENSSL-LISTEN:%d,bind=%s,reuseaddr,fork,nodelay,verify=0,cert=%s,key=%s"):format(
      front, tcp.HOST, certificate.file, certificate.key),
    ("TCP:%s:%d,nodelay"):format(tcp.HOST, port),
  }
  tcp.await(front, socat):close()
  return front
end

-- `handler` gets a request (method, path, headers, body, time) and returns a reply: status,
-- headers, body or json, delay in seconds, and cut ("all" or "part") to hang up too early.
-- With a certificate in `options.tls`, the server speaks HTTPS. Fields: url, requests.
function http.serve(handler, options)
  local self = setmetatable({ handler = handler, port = tcp.free_port(), requests = {} }, Server)
  local tls = options and options.tls
  self:start()
  cleanup.defer(function() self:stop() end)
  self.url = ("%s://%s:%d"):format(
    tls and "https" or "http", tcp.HOST, tls and put_tls_before(self.port, tls) or self.port)
  return self
end

return http
