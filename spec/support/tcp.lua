-- Loopback ports and connections.
local uv = require "luv"
local loop = require "spec.support.loop"

local tcp = { HOST = "127.0.0.1" }

local function can_listen(port)
  local probe = uv.new_tcp()
  local free = probe:bind(tcp.HOST, port) and probe:listen(1, function() end)
  probe:close()
  return free
end

-- A port that stays this test's own, even while its server is down. It lies below the range that
-- the kernel hands out, and the UDP port of that number tells parallel specs that it is taken.
function tcp.free_port()
  while true do
    local port = 20000 + string.unpack("I2", uv.random(2)) % 12000
    local claim = loop.own(uv.new_udp())
    if claim:bind(tcp.HOST, port) and can_listen(port) then return port end
  end
end

local Connection = {}
Connection.__index = Connection

-- Both do nothing once the connection has closed.
function Connection:write(data)
  if not self.closed then self.socket:write(data) end
end

function Connection:close()
  self.closed = true
  loop.close(self.socket)
end

-- Closes once everything written has been sent.
function Connection:finish()
  if not self.closed then self.socket:shutdown(function() self:close() end) end
end

-- `parse(buffer, position)` returns an item and the position after it, or nothing if it needs more.
function Connection:read(parse, on_item)
  local buffer = ""
  self.socket:read_start(loop.guard(function(_, data)
    if not data then return self:close() end
    buffer = buffer .. data
    local position = 1
    while position <= #buffer and not self.closed do
      local item, after = parse(buffer, position)
      if not after then break end
      position = after
      on_item(item)
    end
    buffer = buffer:sub(position)
  end))
end

local function connection(socket)
  socket:nodelay(true)
  return setmetatable({ socket = socket }, Connection)
end

-- nil if nothing listens there.
function tcp.connect(port)
  local socket, outcome = loop.own(uv.new_tcp()), nil
  socket:connect(tcp.HOST, port, function(problem) outcome = problem or "connected" end)
  loop.eventually(function() return outcome end, "a connection to port " .. port)
  if outcome == "connected" then return connection(socket) end
  socket:close()
end

-- Waits for the server `owner`, a process, to listen, and returns a connection to it.
function tcp.await(port, owner)
  return owner:wait_until(function()
    return tcp.connect(port) or loop.pause(0.005)
  end, "listening on port " .. port)
end

-- Returns a function that stops listening and drops every connection.
function tcp.listen(port, on_connection)
  local listener, accepted = loop.own(uv.new_tcp()), {}
  assert(listener:bind(tcp.HOST, port))
  assert(listener:listen(1024, loop.guard(function()
    local socket = uv.new_tcp()
    listener:accept(socket)
    table.insert(accepted, connection(socket))
    on_connection(accepted[#accepted])
  end)))
  return function()
    loop.close(listener)
    for _, each in ipairs(accepted) do
      each:close()
    end
  end
end

return tcp
