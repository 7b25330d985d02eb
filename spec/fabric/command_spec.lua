local support = require "spec.support"
local wire = require "spec.fabric.wire"
local json = support.json

local FAKE = "agents.prompt.fake.local.main"

describe("the command", function()
  local nats
  before_each(function() nats = support.nats() end)

  local function spawn(arguments, stdin)
    return support.spawn(arguments, { env = nats:environment(), stdin = stdin })
  end

  local function outcome(process)
    return { process:wait(), process.stdout, (process.stderr:gsub("root %x+", "root ID")) }
  end

  it("`agents` lists them, with nothing that a terminal would obey", function()
    local url = "url " .. nats.url .. "\n"
    assert.are.same({ 0, "", url .. "no agents\n" }, outcome(spawn { "agents" }))
    local description = " \27[2J\u{9b}two\n\u{202e} words " .. ("é"):rep(600)
    wire.fake_agent(nats, print, { kind = "a\tb", description = description })
    wire.fake_agent(nats, print, { address = "agents.prompt.a" })
    local text, data = spawn { "agents" }, spawn { "agents", "--json" }
    assert.are.same({ 0, "agents.prompt.a\tfake\tagent identity: none\n"
      .. FAKE .. "\ta b\tagent identity: none\n\t[2J two words " .. ("é"):rep(486) .. "\n", url },
      outcome(text))
    assert.are.equal(0, data:wait())
    assert.is_nil(data.stdout:find "\u{9b}")
    assert.are.same({ address = FAKE, kind = "a\tb", identity = json.null, verified = false,
      description = description }, json.decode(data.stdout)[2])
  end)

  it("`prompt` streams the reply, and answers questions from its input", function()
    wire.start_agent(nats, [[
      function on_prompt(prompt, reply)
        reply:send(prompt.text .. "\r\n\t\27]0;x\a\r")
        return reply:ask "A\27[0m?" .. "|" .. reply:ask "B?":sub(1, 17) .. " sp-r1:a sp-r1:b"
      end]])
    local plain = spawn({ "prompt", "caucus", "high", "--", "-tide" }, "Dover\r\n\n")
    local data = spawn { "prompt", "--json", wire.ADDRESS, "x" }
    assert.are.same({
      0, "high -tide\n\t\\x1b]0;x\\x07\\x0dDover|The caller cannot sp-r1:a sp-r1:b\n",
      ("url %s\n→ %s (agent identity: none)\nroot ID\n? A [0m?\n? B?\nreference: sp-r1:b\n"):format(
        nats.url, wire.ADDRESS),
    }, outcome(plain))
    assert.are.equal(0, data:wait())
    local result = json.decode(data.stdout)
    assert.are.same({ "sp-r1:a", "sp-r1:b" }, result.references)
    assert.are.equal(data.stderr:match "root (%x+)", result.root)
    assert.matches("^x\r\n\t\27", result.text)
  end)

  it("`prompt` takes a late answer, and ends with an agent that did without one", function()
    wire.start_agent(nats, [[
      function on_prompt(_, reply)
        return reply:ask "A?" .. (reply:ask("B?", { timeout = 0.1 }) or ", unanswered")
      end]])
    local run = spawn({ "prompt", wire.ADDRESS, "x" }, true)
    run:wait_for_log "? A?"
    run:write "Dover\n"
    assert.are.same({ 0, "Dover, unanswered\n" }, { run:wait(), run.stdout })
  end)

  it("`prompt` exits 1, with the text so far, if there is no whole reply", function()
    wire.fake_agent(nats, function(send, request)
      send { type = "response", data = "so far" }
      if request.data:find "ask" then
        send { type = "query", data = { id = "1", reply_subject = "_INBOX.a", prompt = "?" } }
      elseif request.data:find "fail" then
        send("", { ["Nats-Service-Error-Code"] = 500, ["Nats-Service-Error"] = "a\27b" })
      end
    end)
    wire.fake_agent(nats, print, { address = "agents.prompt.fake.local.other" })
    local late = "caucus: no reply: the reply did not end within 1 s"
    for _, case in ipairs {
      { spawn { "prompt", FAKE, "silent", "--timeout=1" }, "so far\n", late },
      { spawn({ "prompt", FAKE, "ask", "--timeout=1" }, true), "so far\n", late },
      { spawn { "prompt", FAKE, "fail" }, "so far\n", "no reply: the agent answered 500: a\\x1bb" },
      { spawn { "prompt", "fake", "x" }, "", "several agents" },
      { spawn { "prompt", "nobody", "x" }, "", "no agent has the address or kind 'nobody'" },
    } do
      assert.are.same({ 1, case[2] }, { case[1]:wait(), case[1].stdout })
      assert.matches(case[3], case[1].stderr, 1, true)
    end
  end)

  it("`prompt` takes a closed input for an empty one", function()
    wire.start_agent(nats, [[function on_prompt(_, reply) return reply:ask "A?":sub(1, 17) end]])
    local run = support.run({ "prompt", wire.ADDRESS, "x" },
      { env = nats:environment(), wrapper = { "sh", "-c", 'exec "$@" <&- 2>&-', "sh" } })
    assert.are.same({ 0, "The caller cannot\n" }, { run.status, run.stdout })
  end)

  it("exits 1 if its result cannot be written", function()
    wire.start_agent(nats, [[function on_prompt(_, reply) reply:send "a" return "b" end]])
    for _, arguments in ipairs {
      { "agents" }, { "prompt", wire.ADDRESS, "x" }, { "prompt", wire.ADDRESS, "x", "--json" },
    } do
      local run =
        support.run(arguments, { env = nats:environment(), wrapper = support.FULL_STDOUT })
      assert.are.same({ 1, 1 }, { run.status, #run:log "cannot write the result" })
    end
  end)

  it("exits 2 on a mistake, and 1 with no connection", function()
    local bad = support.folder():write("bad.creds", "nothing")
    for _, arguments in ipairs {
      { "prompt", "kind" }, { "prompt", "kind", "\xff" }, { "agents", "x" },
      { "agents", "--nats-creds=absent" }, { "agents", "--nats-creds", bad },
    } do
      assert.are.equal(2, spawn(arguments):wait())
    end
    assert.are.equal(2, support.run({ "agents" }).status)
    nats:kill()
    local run = spawn { "agents" }
    assert.are.equal(1, run:wait())
    assert.matches("caucus: NATS at nats://127.0.0.1:%d+ is unavailable: ", run.stderr)
  end)
end)
