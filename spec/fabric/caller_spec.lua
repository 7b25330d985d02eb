local support = require "spec.support"
local wire = require "spec.fabric.wire"
local json = support.json

local FAKE = "agents.prompt.fake.local.main"

local function response(data)
  return { type = "response", data = data }
end

describe("caucus.fabric", function()
  local nats
  before_each(function() nats = support.nats() end)

  it("lists agents, with replicas as one and strangers' subjects left out", function()
    for _, options in ipairs {
      { address = "agents.prompt.b.local.x", limits = { max_payload = "2kb" } },
      { address = "agents.prompt.b.local.x", limits = { max_payload = "2KB" } },
      { address = "agents.prompt.a.local.y", limits = { min_sender_trust = "novel" } },
      { address = "elsewhere", kind = "odd" },
      { address = "$JS.API.INFO" },
      { address = "agents.prompt.c.local.z", kind = "" },
    } do
      wire.fake_agent(nats, print, options)
    end
    local agents, codes = wire.call(nats, [[
      local futures = { caucus.spawn(fabric.list) }
      for _, target in ipairs { "fake", "odd", "$JS.API.INFO", "elsewhere" } do
        table.insert(futures, caucus.spawn(function()
          local agent, _, code = fabric.find(target)
          return code or agent.kind
        end))
      end
      local codes = {}
      for i = 2, #futures do codes[i - 1] = futures[i]:wait() end
      return futures[1]:wait(), codes]])
    local common = { kind = "fake", owner = "local", description = "", verified = false,
      attachments_ok = true, signature_required = false, instances = 1 }
    assert.are.same({
      support.merge(common,
        { address = "agents.prompt.a.local.y", name = "y", signature_required = true }),
      support.merge(common,
        { address = "agents.prompt.b.local.x", name = "x", max_payload = 2048, instances = 2 }),
    }, agents)
    assert.are.same({ "duplicate", "not_found", "not_found", "odd" }, codes)
  end)

  it("asks a Lua agent, with questions and attachments both ways #threads", function()
    wire.start_agent(nats, [[
      function on_prompt(prompt, reply)
        reply:send(reply:ask "First?" .. "|", { attachments = prompt.attachments })
        return (reply:ask "Second?")
      end]])
    local text, same = wire.call(nats, ([[
      local files = { { filename = "é.bin", content = "\0\255\n" } }
      local result = assert(fabric.ask(%q, "x", { attachments = files, on_question = function(text)
        caucus.sleep(0)
        if text == "First?" then return "{yes" end
      end }))
      return result.text, result.attachments[1].content == files[1].content]]):format(wire.ADDRESS))
    assert.matches("^{yes|The caller cannot answer", text)
    assert.is_true(same)
  end)

  it("streams chunks, skipping what it does not know", function()
    local answers = nats:subscribe "_INBOX.question"
    wire.fake_agent(nats, function(send)
      for _, message in ipairs {
        { type = "status", data = "ack" }, response "a", "junk", { type = "new", data = "x" },
        { type = "query", data = { id = "1", reply_subject = "_INBOX.question", prompt = "b?" } },
        response { text = "c" }, "",
      } do send(message) end
    end)
    local seen, text = wire.call(nats, ([[
      local stream <close>, seen = assert(fabric.prompt(%q, "x")), {}
      for chunk in stream.next, stream do
        table.insert(seen, chunk.type .. " " .. chunk.text)
        if chunk.type == "query" then assert(stream:answer(chunk, "yes")) end
      end
      return seen, stream:result().text]]):format(FAKE))
    assert.are.same({ "response a", "query b?", "response c" }, seen)
    assert.are.equal("ac", text)
    local answer = support.eventually(function() return answers[1] end, "the answer")
    assert.are.same({ '{"prompt":"yes"}' }, { answer.data, answer.reply })
  end)

  it("gives each failure a code, and the text so far", function()
    local steered = nats:subscribe "agent-b"
    local function failure(code)
      return { ["Nats-Service-Error-Code"] = code, ["Nats-Service-Error"] = "no" }
    end
    local endings = {
      silent = {},
      forbidden = { "", failure(403) },
      busy = { { error = "busy", message = "later" }, failure(429) },
      broken = { "", failure(500) },
      gap = { '{"type":"response","data":"\\ud83d"}' },
      headed = { "", { X = "y" } },
      blank = { { error = "busy" }, support.merge(failure(429), { ["Nats-Service-Error"] = "" }) },
      steering =
        { { type = "query", data = { id = "1", reply_subject = "agent-b", prompt = "?" } } },
    }
    wire.fake_agent(nats, function(send, request)
      local ending = endings[json.decode(request.data).prompt]
      send(response "so far")
      if ending[1] then send(table.unpack(ending)) end
    end)
    local outcomes = wire.call(nats, ([[
      local agent, outcomes = fabric.find(%q), {}
      for name in ("silent forbidden busy broken gap headed blank steering"):gmatch "%%a+" do
        local _, message, code, partial =
          fabric.ask(agent, name, { silence = name == "silent" and 1 or 60 })
        assert(partial.text == "so far")
        outcomes[name] = partial.status and code .. ", " .. message or code
      end
      outcomes.gone = select(3, fabric.ask({ address = "agents.prompt.gone" }, "x"))
      outcomes.slow = select(2, fabric.ask(agent, "silent", { timeout = 0.01 }))
      return outcomes]]):format(FAKE))
    assert.are.same({
      silent = "timeout", forbidden = "refused, the agent answered 403: no",
      busy = "overloaded, the agent answered 429: later",
      broken = "failed, the agent answered 500: no",
      gap = "bad_reply", headed = "bad_reply", blank = "bad_reply", steering = "bad_reply",
      gone = "not_found", slow = "the reply did not end within 0.01 s",
    }, outcomes)
    assert.are.same({}, steered)
  end)

  it("fails a stream whose connection is lost", function()
    local prompts = wire.fake_agent(nats, function() end)
    local caller = wire.start_caller(nats, ("return (select(3, fabric.ask(%q, 'x')))"):format(FAKE))
    support.eventually(function() return prompts[1] end, "the prompt")
    nats:kill()
    assert.are.equal("unreachable", caller.results())
  end)

  it("checks the agent's and the server's limits before it sends", function()
    local prompts = wire.fake_agent(nats, function(send) send "" end,
      { limits = { max_payload = "1KB", attachments_ok = "false" } })
    local codes = wire.call(nats, ([[
      local agent = fabric.find(%q)
      local function code(...) return (select(3, fabric.ask(...))) end
      local codes = {
        code(agent, ("x"):rep(1024)),
        code({ address = agent.address }, ("x"):rep(1 << 20)),
        code(agent, "x", { attachments = { { filename = "a", content = "" } } }),
        code({ address = agent.address, signature_required = true }, "x"),
        code({ address = "a b" }, "x"),
      }
      assert(fabric.ask(agent, "fits", { attachments = {} }))
      return codes]]):format(FAKE))
    assert.are.same({ "too_large", "too_large", "refused", "refused", "invalid" }, codes)
    assert.are.same({ 1, "fits" }, { #prompts, json.decode(prompts[1].data).prompt })
  end)

  it("raises on a mistake, and says when there is no NATS", function()
    local problems = wire.call(nil, [[
      local function problem(...) return (select(2, pcall(fabric.ask, "x", ...))) end
      return {
        problem "", problem "\xff", problem("x", { tool_call_id = "" }),
        problem("x", { attachments = { filename = "a", content = "" } }),
        problem("x", { attachments = { { filename = "../a", content = "" } } }),
        (select(2, fabric.ask("x", "x"))),
      }]])
    for i, words in ipairs {
      "cannot be empty", "UTF-8", "1 to 256", "a list", "no folder", "NATS_URL"
    } do
      assert.matches(words, problems[i], 1, true)
    end
  end)

  it("finds ScratchPad references, and passes them on unchanged", function()
    local short = wire.fixture "scratchpad/reference-short-v1.json"
    local full = wire.fixture "scratchpad/reference-v2.json"
    if not short then return pending "the fixtures are absent" end
    wire.start_agent(nats, "function on_prompt(prompt) return prompt.text end")
    local text = ("See (%s), sp-ref: and %s."):format(full.token, short.resolved.short)
    local tokens, first, second, code = wire.call(nats, ([[
      local tokens = fabric.ask(%q, %q).references
      return tokens, fabric.parse_reference(tokens[1]), fabric.parse_reference(tokens[2]),
        select(3, fabric.parse_reference(tokens[2]:sub(1, -5)))]]):format(wire.ADDRESS, text))
    assert.are.same({ full.token, short.resolved.short }, tokens)
    assert.are.same(support.merge(full.reference, { form = "full" }), first)
    assert.are.same(support.merge(short.locator, { form = "short" }), second)
    assert.are.equal("invalid", code)
  end)

  it("lets the example's choose follow its adviser", function()
    local function example(name)
      local file <close> = assert(io.open("examples/" .. name))
      return file:read "a"
    end
    wire.start_agent(nats, example "adviser.lua",
      { id = "main", settings = { fabric_kind = "adviser" } })
    local service = support.upstream { nats = nats }
    local voter = service:start_agent(example "advised_voter.lua", { env = nats:environment() })
    local task = service:open_election { peers = { voter.id, "zed" } }
    assert.are.same({ selected_option = "zed" }, task:wait_for_vote(voter.id))
  end)
end)
