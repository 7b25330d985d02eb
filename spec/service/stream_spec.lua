local common = require "spec.service.common"
local support = require "spec.support"
local tcp = require "spec.support.tcp"

local json = support.json
local TEXT, CLOSE, PING, PONG = 1, 8, 9, 10

-- The key and its answer are the example in RFC 6455.
local HANDSHAKE = "GET /any HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
  .. "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
  .. "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
local ACCEPTANCE = "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo="

-- A mask of zeros leaves the data as it is.
local function frame(opcode, data)
  return string.pack("BBxxxx", 0x80 | opcode, 0x80 | #data) .. data
end

local function parse(buffer, position)
  if buffer:find("^HTTP", position) then return buffer:match("^(.-)\r\n\r\n()", position) end
  local opcode, size = buffer:byte(position, position + 1)
  local layout = size == 127 and ">xxs8" or size == 126 and ">xxs2" or "xs1"
  local whole, data, after = pcall(string.unpack, layout, buffer, position)
  if whole then return { opcode = opcode & 15, data = data }, after end
end

-- Sends the request along with the handshake. `next` waits for the next frame.
local function connect(service, request, headers)
  local socket, received = tcp.connect(service.port), {}
  socket:read(parse, function(item) table.insert(received, item) end)
  socket:write(HANDSHAKE .. (headers or "") .. "\r\n" .. frame(TEXT, json.encode(request)))
  function socket.next()
    return support.eventually(function() return table.remove(received, 1) end, "a frame")
  end
  socket.head = socket.next()
  return socket
end

describe("the live stream #threads", function()
  it("sends the bundle again and again, until the client leaves", function()
    local service = common.serve()
    local id = service:create(common.task {
      enable_live_streaming = true, description = ("long "):rep(20000),
    })
    local socket = connect(service, { social_task_id = id, refresh_interval = 0.05 })
    assert.truthy(socket.head:find(ACCEPTANCE, 1, true))
    assert.truthy(socket.head:lower():find "connection: upgrade")
    assert.are.same({ type = "update", data = service:bundle(id) }, json.decode(socket.next().data))

    service:cast(id, { "a", "b" })
    support.eventually(function() return json.decode(socket.next().data).data.votes[1] end)
    socket:write(frame(PING, "there?"))
    support.eventually(function() return socket.next().opcode == PONG end)
    socket:write(frame(CLOSE, ""))
    support.eventually(function() return socket.closed end, "a close")
  end)

  it("refuses in upstream's words, and closes", function()
    local service = common.serve()
    for message, request in pairs {
      ["Missing social_task_id"] = {},
      ["Live streaming not enabled for this task"] = { social_task_id = service:create() },
      ["Invalid request format. Must be JSON with 'social_task_id' and 'refresh_interval'"] = "x",
    } do
      local socket = connect(service, request)
      assert.are.same({ error = message }, json.decode(socket.next().data))
      assert.are.equal(CLOSE, socket.next().opcode)
    end
  end)

  it("holds a handshake to RFC 6455", function()
    local service = common.serve()
    for _, case in ipairs {
      { "Connection: Upgrade", "Connection: keep-alive, upgrade", "101" },
      { "Connection: Upgrade", "Connection: keep-alive", "400" },
      { "Version: 13", "Version: 8", "400" },
      { "ZQ==", "ZQAA", "400" },
      { "dGhl", "", "400" },
      { "dGhl", "!!!!", "400" },
    } do
      local socket, status = tcp.connect(service.port), nil
      socket:read(function(buffer, at) return buffer:match("^HTTP/1.1 (%d+) ()", at) end,
        function(code) status = code end)
      socket:write(HANDSHAKE:gsub(case[1], case[2]) .. "\r\n")
      assert.are.equal(case[3], support.eventually(function() return status end, "a status"))
    end
  end)

  it("works over TLS, and hangs up there too", function()
    local certificate = support.certificate()
    local service =
      common.serve { args = { "--tls-cert", certificate.file, "--tls-key", certificate.key } }
    local client = support.spawn_program(
      { "openssl", "s_client", "-quiet", "-connect", tcp.HOST .. ":" .. service.port },
      { stdin = HANDSHAKE .. "\r\n" .. frame(TEXT, "{}") })
    client:wait()
    assert.truthy(client.stdout:find "Missing social_task_id")
  end)

  it("sends a large bundle whole over TLS", function()
    local certificate = support.certificate()
    local description = ("0123456789"):rep(300000)
    local plain = common.serve()
    local id = plain:create(common.task { enable_live_streaming = true, description = description })
    local service =
      plain:restart { args = { "--tls-cert", certificate.file, "--tls-key", certificate.key } }
    local request = json.encode { social_task_id = id, refresh_interval = 600 }
    local client = support.spawn_program(
      { "openssl", "s_client", "-quiet", "-connect", tcp.HOST .. ":" .. service.port },
      { stdin = HANDSHAKE .. "\r\n" .. frame(TEXT, request) })
    local update = support.eventually(function()
      local _, start = parse(client.stdout, 1)
      return start and parse(client.stdout, start)
    end, "an update")
    assert.is_true(json.decode(update.data).data.subject_spec.topic_description == description)
    service.process:stop()
    client:wait()
  end)

  it("ends when its token is revoked", function()
    local service = common.serve {
      files = { tokens = "creator secret-0" }, args = { "--tokens", "tokens" },
    }
    local id = service:with { Authorization = "Bearer secret-0" }
      :create(common.task { enable_live_streaming = true })
    local socket = connect(service, { social_task_id = id, refresh_interval = 0.05 },
      "Authorization: Bearer secret-0\r\n")
    assert.are.equal("update", json.decode(socket.next().data).type)
    service.folder:write("tokens", "creator secret-1")
    assert.are.equal("The token is no longer valid.",
      support.eventually(function() return json.decode(socket.next().data).error end))
    assert.are.equal(CLOSE, socket.next().opcode)
  end)

  it("is closed by a stop", function()
    local service = common.serve()
    local id = service:create(common.task { enable_live_streaming = true })
    local socket = connect(service, { social_task_id = id, refresh_interval = 600 })
    socket.next()
    assert.are.equal(0, service.process:stop())
    assert.are.equal(CLOSE, socket.next().opcode)
  end)

  it("keeps a private task from outsiders", function()
    local service = common.serve {
      files = { tokens = "creator secret-0\nx secret-x" }, args = { "--tokens", "tokens" },
    }
    local id = service:with { Authorization = "Bearer secret-0" }
      :create(common.task { enable_live_streaming = true })
    assert.truthy(connect(service, { social_task_id = id }).head:find "^HTTP/1.1 401")
    local outsider = connect(service, { social_task_id = id }, "Authorization: Bearer secret-x\r\n")
    assert.truthy(json.decode(outsider.next().data).error:find "private task")
    id = service:with { Authorization = "Bearer secret-0" }:create()
    outsider = connect(service, { social_task_id = id }, "Authorization: Bearer secret-x\r\n")
    assert.truthy(json.decode(outsider.next().data).error:find "private task")
  end)
end)
