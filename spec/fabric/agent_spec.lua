local support = require "spec.support"
local wire = require "spec.fabric.wire"
local json = support.json

local ECHO = [[function on_prompt(prompt) return "<" .. prompt.text .. ">" end]]

local function await_question(messages, position)
  local message = support.eventually(function() return messages[position or 2] end, "a question")
  return json.decode(message.data).data
end

describe("an agent with on_prompt", function()
  local nats
  before_each(function() nats = support.nats() end)

  it("is discoverable under its settings, beats and answers status #threads", function()
    local beats = nats:subscribe "agents.hb.tides.harbor.agent-a"
    wire.start_agent(nats, ECHO, { settings = {
      fabric_kind = "tides", fabric_owner = "harbor", fabric_description = "Tides",
      fabric_heartbeat = 0.05,
    } })
    local info = wire.request(nats, "$SRV.INFO")
    assert.are.same({ agent = "tides", owner = "harbor", protocol_version = "0.3" }, info.metadata)
    assert.are.equal("Tides", info.description)
    assert.are.same({
      { name = "prompt", subject = "agents.prompt.tides.harbor.agent-a", queue_group = "agents",
        metadata = { max_payload = "1MB", attachments_ok = "true" } },
      { name = "status", subject = "agents.status.tides.harbor.agent-a", queue_group = "agents" },
    }, info.endpoints)
    assert.are.equal(info.id, wire.request(nats, info.endpoints[2].subject).instance_id)
    local beat = json.decode(support.eventually(function() return beats[3] end, "beats").data)
    assert.are.same({ info.id, 0.05 }, { beat.instance_id, beat.interval_s })
    assert.matches("^%d+-%d+-%d+T%d+:%d+:%d+Z$", beat.ts)
  end)

  it("takes plain text and envelopes, and refuses each malformed request", function()
    wire.start_agent(nats, ECHO)
    local id, file = ("a"):rep(32), '{"prompt":"x","attachments":[{"filename":%s,"content":%s}]}'
    for _, payload in ipairs {
      "", "\xff", " {", "{}", '{"prompt":""}', '{"prompt":1}', '{"prompt":"x"} x',
      '{"prompt":"x","attachments":null}', '{"prompt":"x","attachments":{}}',
      '{"prompt":"x","attachments":[1]}', file:format('"a"', '"aGk"'), file:format('"a"', "1"),
      file:format('""', '""'), file:format('".."', '""'), file:format('"a/b"', '""'),
      file:format('"a\\\\b"', '""'), file:format('"a\\u0000"', '""'),
      { prompt = "x", thread_id = id }, { prompt = "x", thread_id = id, root_id = 1 },
      { prompt = "x", thread_id = id:upper(), root_id = id },
    } do
      local stream = wire.prompt(nats, payload)
      assert.are.same({ "400", "end" }, { stream[1]:sub(1, 3), stream[2] }, json.encode(payload))
    end
    assert.are.same({ "ack", "< [1] >", "end" }, wire.prompt(nats, " [1] "))
    assert.are.same({ "ack", "<é>", "end" },
      wire.prompt(nats, '\r\n{"prompt":"é","thread_id":null,"root_id":"","new":1}'))
    local counts = wire.request(nats, "$SRV.STATS.agents").endpoints[1]
    assert.are.same({ 22, 20 }, { counts.num_requests, counts.num_errors })
  end)

  it("agrees with Synadia's fixtures on base64 and agent ids", function()
    local contents = wire.fixture "attachments/base64-content.json"
    if not contents then return pending "the fixtures are absent" end
    wire.start_agent(nats, [[
      function on_prompt(prompt)
        return prompt.sender.id or "0x" .. prompt.attachments[1].content:gsub(".", function(byte)
          return ("%02x"):format(byte:byte())
        end)
      end]])
    local function verdict(...)
      local stream = wire.prompt(nats, ...)
      return stream[1] == "ack" and stream[2] or stream[1]:sub(1, 3)
    end
    for _, case in ipairs(contents.cases) do
      assert.are.equal(case.valid and "0x" .. case.hex or "400",
        verdict { prompt = "x", attachments = { { filename = "a", content = case.content } } })
    end
    local ids = wire.fixture "identity/agent-id-fixtures.json"
    for _, case in ipairs(table.move(ids.new, 1, #ids.new, #ids.parse + 1, ids.parse)) do
      local account, user = (case.input or case.account .. "." .. case.user):match "^([^.]*)%.?(.*)"
      assert.are.equal(case.valid and account .. "." .. user or "400",
        verdict("x", { ["Agent-Sender"] = json.encode { v = 1, account = account, user = user } }))
    end
  end)

  it("always ends the stream, and keeps a failure's reason to its log", function()
    local agent = wire.start_agent(nats, [[
      function on_prompt(prompt, reply)
        reply:send "part"
        if prompt.text == "raise" then error "hunter2" end
        if prompt.text == "table" then return {} end
        if prompt.text == "bytes" then return "\xff" end
        if prompt.text == "overrun" then require("caucus").sleep(math.huge) end
        if prompt.text == "blank" then reply:fail(403, " ") end
        if prompt.text == "fail" then
          reply:fail(429, "later\r\nX: y")
          print(select(3, reply:send "more"))
          return "ignored"
        end
      end]], { args = { "--time-limit=0.3" } })
    for _, text in ipairs { "raise", "table", "bytes", "overrun" } do
      assert.are.same({ "ack", "part", "500 the handler failed", "end" }, wire.prompt(nats, text))
    end
    assert.are.same({ "ack", "part", "429 later\\x0d\\nX: y", "end" }, wire.prompt(nats, "fail"))
    assert.are.same({ "ack", "part", "403 failed", "end" }, wire.prompt(nats, "blank"))
    assert.are.same({ "ack", "part", "end" }, wire.prompt(nats, "nothing"))
    agent:wait_for_log("on_prompt failed", "hunter2")
    agent:wait_for_output "cancelled"
  end)

  it("splits text to fit the server, between characters", function()
    nats = support.nats { configuration = "max_payload: 301" }
    wire.start_agent(nats, [[
      local PIECES = { "a", "é", "€", "😀", "\n", "\1", '"', "\\" }
      function on_prompt(prompt, reply)
        math.randomseed(tonumber(prompt.text))
        local text = ("."):rep(900):gsub(".", function() return PIECES[math.random(#PIECES)] end)
        local big = { { filename = "a", content = text } }
        return select(3, reply:send("", { attachments = big })) .. text .. "|" .. text
      end]])
    for seed = 1, 5 do
      local stream = wire.prompt(nats, tostring(seed))
      local first, second = table.concat(stream):match "^acktoo_large(.*)|(.*)end$"
      assert.are.same({ first, 900 }, { second, utf8.len(second) })
    end
  end)

  it("asks questions, and ends with 400 on a malformed answer", function()
    wire.start_agent(nats, [[
      function on_prompt(prompt, reply)
        local answer, _, code = reply:ask("Where?", { timeout = tonumber(prompt.text) })
        return answer or code
      end]])
    local first, second = wire.send(nats, "60"), wire.send(nats, "60")
    nats:publish(await_question(second).reply_subject, "")
    nats:publish(await_question(first).reply_subject, { prompt = "Dover" })
    assert.matches("^_INBOX%.agents%.", await_question(first).reply_subject)
    assert.are.same({ "ack", "? Where?", "Dover", "end" }, wire.finish(first))
    assert.are.same({ "ack", "? Where?", "400 malformed answer: the message is empty", "end" },
      wire.finish(second))
    assert.are.same({ "ack", "? Where?", "timeout", "end" }, wire.prompt(nats, "0.01"))
  end)

  it("finishes a stream on the old version after a reload", function()
    local agent = wire.start_agent(nats,
      [[function on_prompt(_, reply) return "old " .. reply:ask "Go on?" end]])
    local open = wire.send(nats, "x")
    local question = await_question(open)
    agent:save(ECHO)
    agent:wait_for_log "reloaded"
    assert.are.same({ "ack", "<x>", "end" }, wire.prompt(nats, "x"))
    nats:publish(question.reply_subject, "yes")
    assert.are.same({ "ack", "? Go on?", "old yes", "end" }, wire.finish(open))
  end)

  it("keeps a slow stream alive, and ends it when a stop cuts it short #threads", function()
    local agent = wire.start_agent(nats,
      [[function on_prompt() require("caucus").sleep(math.huge) end]],
      { args = { "--grace=0" }, settings = { fabric_heartbeat = 0.02 } })
    local open = wire.send(nats, "x")
    support.eventually(function() return open[3] end, "keep-alives")
    assert.are.equal(0, agent:stop())
    assert.matches("^ack ack ack [ack ]*500 the agent stopped end$",
      table.concat(wire.finish(open), " "))
  end)

  it("comes back after an outage, and fails the streams that it cut", function()
    local agent = wire.start_agent(nats, [[
      function on_prompt(prompt, reply)
        if prompt.text == "wait" then print(select(3, reply:ask "?")) end
        return "done"
      end]])
    local inbox = "_INBOX.agents.cut"
    local before = nats:subscribe(inbox)
    nats:publish(wire.ADDRESS, "wait", { reply = inbox })
    await_question(before)
    nats:kill()
    agent:wait_for_output "cancelled"
    agent:freeze()
    nats:start()
    local after = nats:subscribe(inbox)
    agent:thaw()
    assert.are.same({ "500 the agent lost its connection", "end" }, wire.finish(after))
    assert.are.same({ "ack", "done", "end" }, wire.prompt(nats, "x"))
  end)

  it("holds 1,000 streams open at once #threads", function()
    wire.start_agent(nats, [[function on_prompt(_, reply) return (reply:ask "?") end]])
    local questions, ended = {}, 0
    nats:subscribe("_INBOX.agents.many.*", function(message)
      table.insert(questions, message.data:match '"reply_subject":"(.-)"' or nil)
      if message.data:find '"data":"yes"' then ended = ended + 1 end
    end)
    for i = 1, 1000 do
      nats:publish(wire.ADDRESS, "x", { reply = "_INBOX.agents.many." .. i })
    end
    support.eventually(function() return #questions == 1000 end, "all the questions")
    for _, subject in ipairs(questions) do
      nats:publish(subject, "yes")
    end
    support.eventually(function() return ended == 1000 end, "all the replies")
  end)

  it("answers 429 past 10,000 open prompts", function()
    wire.start_agent(nats, [[function on_prompt() require("caucus").sleep(math.huge) end]],
      { args = { "--grace=0" } })
    nats.connection:write(("PUB %s _INBOX.unread 1\r\nx\r\n"):format(wire.ADDRESS):rep(10000))
    assert.are.same({ "429 the agent has too many prompts open", "end" }, wire.prompt(nats, "x"))
  end)

  it("publishes nothing to a reply subject that is no inbox", function()
    local agent = wire.start_agent(nats, ECHO)
    local votes = nats:subscribe "agent-b"
    for _, subject in ipairs { wire.ADDRESS, "$SRV.PING", "agents.status.caucus.local.agent-a" } do
      nats:publish(subject, "x", { reply = "agent-b" })
    end
    wire.prompt(nats, "x")
    assert.are.same({}, votes)
    agent:wait_for_log "its reply subject does not start with _INBOX."
  end)

  it("counts its prompts for the status server", function()
    local address = "127.0.0.1:" .. support.free_port()
    wire.start_agent(nats, ECHO, { args = { "--status", address } })
    wire.prompt(nats, "x")
    wire.prompt(nats, "")
    local metrics = support.http.get("http://" .. address .. "/metrics").body
    for outcome, count in pairs { answered = 1, refused = 1, failed = 0 } do
      assert.matches(('caucus_prompts_total{outcome="%s"} %d'):format(outcome, count), metrics)
    end
    assert.are.equal(200, support.http.get("http://" .. address .. "/readyz").status)
  end)

  it("refuses attachments if its settings say so", function()
    wire.start_agent(nats, ECHO, { settings = { fabric_attachments = false } })
    assert.are.same({ "400 the agent takes no attachments", "end" },
      wire.prompt(nats, { prompt = "x", attachments = { { filename = "a", content = "" } } }))
  end)

  it("is refused at the start if a setting is missing or wrong", function()
    for complaint, arguments in pairs {
      ["it needs NATS_URL"] = { "--id=a" },
      ["set fabric_name"] = { "--id=a.b", "--nats-url", nats.url },
      ["fabric_trust"] = { "--id=a", "--nats-url", nats.url, "--set=fabric_trust=yes" },
      ["did you mean"] = { "--id=a", "--nats-url", nats.url, "--set=fabric_trusted=signed" },
    } do
      local run = support.run({ "a.lua", table.unpack(arguments) },
        { files = { ["a.lua"] = ECHO } })
      assert.are.equal(2, run.status)
      assert.matches(complaint, run.stderr, 1, true)
    end
  end)
end)

describe("a voter with on_prompt", function()
  it("can be tried with no servers", function()
    local source = ECHO .. " function choose(info) return require('voting').options(info)[1] end"
    local run = support.run({ "elect", "a.lua" }, { files = { ["a.lua"] = source } })
    assert.are.equal(0, run.status)
  end)
end)

describe("a script that sends no prompt and takes none", function()
  it("does not connect", function()
    local nats = support.nats()
    assert.are.equal(false, wire.call(nats, "caucus.sleep(0.1) return fabric.trace()"))
    assert.are.equal(1, nats:monitor("varz").total_connections) -- the spec's own
  end)
end)
