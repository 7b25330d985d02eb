local support = require "spec.support"
local wire = require "spec.fabric.wire"
local json = support.json

local THREAD, ROOT = ("a"):rep(32), ("b"):rep(32)
local TRACED = { prompt = "x", thread_id = THREAD, root_id = ROOT }
local PRELUDE = [[
  local caucus, fabric, json = require "caucus", require "caucus.fabric", require "caucus.json"
  local CHILD = { address = "agents.prompt.fake.local.main" }
]]

local function is_among(value, list)
  for _, each in ipairs(list) do
    if each == value then return true end
  end
end

-- Just the keywords that the two schemas use. Their patterns are left to grep.
local function check_schema(record, schema)
  for _, key in ipairs(schema.required) do
    assert(record[key] ~= nil, key .. " is missing")
  end
  for key, value in pairs(record) do
    local rule = assert(schema.properties[key], key .. " is not allowed")
    local kind = math.type(value) or json.type(value)
    assert(not rule.type or rule.type == kind or is_among(kind, rule.type), key)
    assert(not rule.const or rule.const == value, key)
    assert(not rule.enum or is_among(value, rule.enum), key)
    assert(not rule.minimum or value >= rule.minimum, key)
    if rule.pattern and kind == "string" then
      support.output_of({ "grep", "-E", rule.pattern }, { stdin = value })
    end
  end
end

describe("tracing", function()
  local nats, records, prompts

  local function start(options)
    nats = support.nats(options)
    records = nats:subscribe "TRACE.edges"
    prompts = wire.fake_agent(nats, function(send) send "" end)
  end

  local function record(position)
    local message = support.eventually(function() return records[position] end, "a record")
    local fields = json.decode(message.data)
    local sender = json.decode(wire.header(message, "Agent-Sender"))
    assert.are.same({ "TRACE.edges", fields.record_id, fields.record_id, fields.agent }, {
      sender.sub, sender.nonce, wire.header(message, "Nats-Msg-Id"),
      sender.account .. "." .. sender.user,
    })
    local schema = wire.fixture("schemas/" .. fields.kind .. ".json")
    if schema then check_schema(fields, schema) end
    return fields
  end

  local function lineage(position)
    local edge, sent = record(position), json.decode(prompts[position].data)
    assert.are.same({ edge.thread_id, edge.root_id }, { sent.thread_id, sent.root_id })
    return { edge.parent_id, edge.root_id == edge.thread_id and "own" or edge.root_id,
      edge.tool_call_id, edge.turn_count_hint }
  end

  it("records an edge for each prompt, from a scope that spawned functions share", function()
    start { creds = true }
    wire.start_agent(nats, PRELUDE .. [[
      function on_prompt()
        caucus.spawn(fabric.headers):wait()
        caucus.spawn(fabric.ask, CHILD, "x", { tool_call_id = "call 1" }):wait()
        fabric.ask(CHILD, ("x"):rep(1 << 20))
        caucus.after(0, function() fabric.ask(CHILD, "x") end)
      end]])
    wire.prompt(nats, TRACED)
    support.eventually(function() return prompts[2] end, "the timer's prompt")
    assert.are.same({ THREAD, ROOT, "call 1", 1 }, lineage(1))
    assert.are.same({ json.null, "own", json.null, 0 }, lineage(2))
    local status = wire.request(nats, "agents.status.caucus.local.agent-a")
    assert.are.same({ 2, 0 }, { status.records_published, status.records_dropped })
  end)

  it("sends the ids but no record without credentials, and says so once", function()
    start()
    local agent = wire.start_agent(nats,
      PRELUDE .. "function on_prompt() fabric.ask(CHILD, 'x') end")
    wire.prompt(nats, TRACED)
    wire.prompt(nats, TRACED)
    assert.are.equal(ROOT, json.decode(prompts[2].data).root_id)
    assert.are.equal(2, wire.request(nats, "agents.status.caucus.local.agent-a").records_dropped)
    agent:stop()
    assert.are.same({ {}, 1 }, { records, #agent:log "no trace records" })
  end)

  it("keeps the scopes of interleaved prompts apart, and names durable runs", function()
    start()
    wire.start_agent(nats, PRELUDE .. [[
      function on_prompt()
        caucus.sleep(0.01)
        return json.encode { fabric.trace(), fabric.run_id "fn.7 é", fabric.run_id(),
          fabric.headers() }
      end]])
    local traced, fresh = wire.send(nats, TRACED), wire.send(nats, "x")
    assert.are.same({
      { thread_id = THREAD, root_id = ROOT }, THREAD .. "-fn_7__", THREAD .. "-prompt",
      { ["X-Synadia-Thread-ID"] = THREAD, ["X-Synadia-Root-ID"] = ROOT },
    }, json.decode(wire.finish(traced)[2]))
    local minted = json.decode(wire.finish(fresh)[2])[1]
    assert.matches("^" .. ("%x"):rep(32) .. "$", minted.thread_id)
    assert.are.equal(minted.thread_id, minted.root_id)
  end)

  it("puts the ids on calls to a model, and counts them", function()
    start { creds = true }
    local model = support.http.serve(function()
      local message = { role = "assistant", content = "hi" }
      return { json = { choices = { { message = message, finish_reason = "stop" } } } }
    end)
    wire.start_agent(nats, PRELUDE .. ([[
      local function chat(headers)
        assert(require("caucus.llm").chat { base_url = %q, model = "m", headers = headers,
          messages = { { role = "user", content = "x" } } })
      end
      function on_prompt()
        chat { Other = "kept" }
        chat(fabric.headers { thread_id = ("c"):rep(32), root_id = ("d"):rep(32) })
        fabric.ask(CHILD, "x")
        caucus.after(0, chat)
      end]]):format(model.url))
    wire.prompt(nats, TRACED)
    support.eventually(function() return model.requests[3] end, "the timer's call")
    local seen = {}
    for i, request in ipairs(model.requests) do
      local headers = request.headers
      seen[i] = { headers["x-synadia-thread-id"], headers["x-synadia-root-id"], headers.other }
    end
    assert.are.same({ { THREAD, ROOT, "kept" }, { ("c"):rep(32), ("d"):rep(32) }, {} }, seen)
    assert.are.same({ THREAD, ROOT, json.null, 1 }, lineage(1))
  end)

  it("restores a stored trace, for one call only", function()
    start { creds = true }
    assert.are.same({ false, false, {}, ROOT }, { wire.call(nats, ([[
      local stored, bad = { thread_id = %q, root_id = %q }, { thread_id = "a", root_id = "b" }
      caucus.spawn(function()
        assert(fabric.restore(stored, 3))
        fabric.ask({ address = "agents.prompt.fake.local.main" }, "x")
      end):wait()
      return fabric.restore(bad), fabric.run_id(), fabric.headers(bad),
        fabric.headers(stored)["X-Synadia-Root-ID"] ]]):format(THREAD, ROOT)) })
    assert.are.same({ THREAD, ROOT, json.null, 3 }, lineage(1))
  end)

  it("records the start and the end of a wrapped program's work", function()
    start { creds = true }
    wire.start_agent(nats, PRELUDE .. [[
      function on_prompt(prompt, reply)
        assert(select(3, reply:served_by("claude", "a\u{a0}b")) == "invalid")
        assert(reply:served_by("claude", "session-1"))
        assert(select(3, reply:served_by("claude", "session-2")) == "duplicate")
        if prompt.text == "timeout" then caucus.sleep(math.huge) end
        assert(prompt.text ~= "error")
      end]], { args = { "--time-limit=0.3" } })
    for i, status in ipairs { "ok", "error", "timeout" } do
      wire.prompt(nats, support.merge(TRACED, { prompt = status }))
      local first, last = record(2 * i - 1), record(2 * i)
      assert.are.same({ "start", THREAD, ROOT, "claude", "session-1" }, {
        first.phase, first.thread_id, first.root_id, first.harness, first.harness_thread_id,
        first.status,
      })
      assert.are.same({ "end", status }, { last.phase, last.status })
    end
  end)
end)
