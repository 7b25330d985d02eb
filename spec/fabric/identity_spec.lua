local support = require "spec.support"
local wire = require "spec.fabric.wire"
local json = support.json

local WHO = [[
  function on_prompt(prompt) return prompt.sender.trust .. " " .. (prompt.sender.id or "") end]]
local PEER = "spec/fabric/peer/"

local function has_peer()
  local file <close> = io.open(PEER .. "node_modules/nats/package.json")
  return file ~= nil
end

describe("with credentials", function()
  local nats, user
  before_each(function()
    nats = support.nats { creds = true }
    user = nats.operator.add_user()
  end)

  local function verdict(payload, headers)
    local stream = wire.prompt(nats, payload, headers)
    return stream[#stream - 1]
  end

  local function claim(changes)
    local sender = support.merge({ v = 1, account = user.account, user = user.user }, changes)
    return { ["Agent-Sender"] = json.encode(sender) }
  end

  it("an agent tells absent, claimed and verified senders apart", function()
    wire.start_agent(nats, WHO)
    assert.are.equal("absent ", verdict "x")
    assert.are.equal("absent ", verdict("x", claim { v = 2 }))
    assert.are.equal("claimed " .. user.id, verdict("x", claim { name = "é", new = 1 }))
    assert.are.equal("verified " .. user.id, verdict("x", wire.sign(user, "x")))

    local good = json.decode(wire.sign(user, "x")["Agent-Sender"])
    for _, headers in ipairs {
      { ["Agent-Sender"] = "[1]" }, claim { v = "1" }, claim { pad = ("x"):rep(2048) },
      { ["Agent-Sender"] = "{\"v\":2}\r\nAgent-Sender: {\"v\":2}" },
      claim { name = ("😀"):rep(33) }, claim { name = "a\tb" }, claim { sig = good.sig },
      claim(support.merge(good, { sig = good.sig:sub(3) })),
      claim(support.merge(good, { sub = "a.*" })),
      claim(support.merge(good, { nonce = "a.b" })),
      claim(support.merge(good, { ts = good.ts:sub(1, -2) })),
    } do
      assert.matches("^400 ", verdict("x", headers))
    end
  end)

  it("an agent refuses stale, misdirected, altered and replayed prompts", function()
    local agent = wire.start_agent(nats, WHO)
    local once = wire.sign(user, "x")
    assert.are.equal("401 sender rejected", verdict("altered", once))
    assert.are.equal("verified " .. user.id, verdict("x", once))
    agent:save(WHO .. " -- nonces outlive a reload")
    agent:wait_for_log "reloaded"
    for _, headers in ipairs {
      once,
      wire.sign(user, "x", { ts = os.date("!%Y-%m-%dT%H:%M:%SZ", os.time() - 90) }),
      wire.sign(user, "x", { ts = os.date("!%Y-%m-%dT%H:%M:%SZ", os.time() + 90) }),
      wire.sign(user, "x", { sub = "agents.prompt.other" }),
    } do
      assert.are.same({ "401 sender rejected", "end" }, wire.prompt(nats, "x", headers))
    end
  end)

  it("an agent can require signatures, which a Fabric caller's credentials give", function()
    local allowed = wire.fixture "identity/caller-permissions.json"
    if not allowed then return pending "the fixtures are absent" end
    wire.start_agent(nats,
      [[function on_prompt(prompt, reply) return reply:ask "?" .. prompt.sender.id end]],
      { env = { NATS_URL = nats.url, NATS_CREDS = user.creds },
        settings = { fabric_trust = "signed" } })
    assert.are.equal("401 signature required", verdict "x")
    assert.are.equal("401 signature required", verdict("x", claim()))

    local caller = nats.operator.add_user(allowed)
    local env = { NATS_URL = nats.url, NATS_CREDS = caller.creds }
    local run = support.run({ "prompt", wire.ADDRESS, "x" }, { env = env, stdin = "I am\n" })
    assert.are.equal("I am" .. caller.id .. "\n", run.stdout)
    assert.matches(("(agent %s, verified)"):format(user.id), run.stderr, 1, true)
    assert.are.same({ "=" .. caller.id, "refused" }, { wire.call(nats, ([[
      return fabric.ask(%q, "x", { on_question = function() return "=" end }).text,
        (select(3, fabric.ask({ address = "forbidden" }, "x")))]]):format(wire.ADDRESS), env) })
  end)

  it("the file may have a byte order mark and any line ends", function()
    wire.start_agent(nats, WHO)
    local file <close> = assert(io.open(user.creds))
    local text = file:read "a"
    for _, ending in ipairs { "\r\n", "\r", " \n\n" } do
      local saved = support.folder():write("a.creds", "\u{feff}" .. text:gsub("\n", ending))
      local run = support.run { "prompt", wire.ADDRESS, "x", "--nats-url", nats.url,
        "--nats-creds", saved }
      assert.are.equal("verified " .. user.id .. "\n", run.stdout)
    end
  end)

  it("a registration for another address is only a claim", function()
    wire.start_agent(nats, WHO)
    local info = wire.request(nats, "$SRV.INFO.agents")
    info.endpoints[1].subject = "agents.prompt.copy"
    nats:subscribe("$SRV.INFO.agents", function(request) nats:publish(request.reply, info) end)
    local copy = wire.call(nats, [[return fabric.find "agents.prompt.copy"]])
    assert.are.same({ info.metadata.account .. "." .. info.metadata.user_nkey, false },
      { copy.identity, copy.verified })
  end)

  it("the npm client discovers an agent, verifies it and prompts it", function()
    if not has_peer() then return pending "run scripts/setup test" end
    wire.start_agent(nats, [[
      function on_prompt(prompt, reply)
        reply:send(prompt.sender.trust .. " " .. prompt.text)
        return (reply:ask "Where?")
      end]], { settings = { fabric_heartbeat = 0.1 } })
    local seen = json.decode(support.output_of({ "node", PEER .. "caller.mjs", "in ", "Dover" },
      { env = { NATS_URL = nats.url, NATS_CREDS = user.creds } }))
    assert.are.equal("verified in Dover", seen.text)
    assert.are.same({ true, true }, { seen.registered, seen.heartbeat })
    assert.are.same({ "io.nats.micro.v1.ping_response", seen.info.id },
      { seen.ping.type, seen.ping.id })
    assert.are.equal(1, seen.stats.endpoints[1].num_requests)
  end)

  it("an agent on the npm client accepts our signature", function()
    if not has_peer() then return pending "run scripts/setup test" end
    local open = support.nats()
    local prompts = open:subscribe "agents.prompt.>"
    support.spawn_program({ "node", PEER .. "agent.mjs" }, { env = open:environment() })
      :wait_for_log "taking prompts"
    local run = support.run { "prompt", "agents.prompt.echo.local.main", "x",
      "--nats-url", open.url, "--nats-creds", user.creds }
    assert.are.equal("echo: x\n", run.stdout)
    assert.are.equal(user.user, json.decode(wire.header(prompts[1], "Agent-Sender")).user)
  end)
end)
