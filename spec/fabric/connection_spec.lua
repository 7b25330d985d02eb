local support = require "spec.support"
local status = require "spec.support.status"
local wire = require "spec.fabric.wire"

local ECHO = [[function on_prompt(prompt) return prompt.text end]]

local function cluster(tls)
  local route = "127.0.0.1:" .. support.free_port()
  local first =
    support.nats { tls = tls, configuration = ("cluster { name: c, listen: %q }"):format(route) }
  local second = support.nats { tls = tls, configuration =
    ('cluster { name: c, listen: "127.0.0.1:-1", routes: ["nats://%s"] }'):format(route) }
  support.eventually(function() return #(first:monitor("varz").connect_urls or {}) == 2 end,
    "the cluster")
  return first, second
end

describe("an agent's connection to NATS", function()
  it("moves to another server of the cluster, and returns to that one #threads", function()
    local first, second = cluster()
    local agent = wire.start_agent(first, ECHO)
    first:kill()
    second:wait_for_subscriber(wire.ADDRESS)
    agent:wait_for_log("connected to NATS at " .. second.url)
    second:kill()
    second:start()
    second:wait_for_subscriber(wire.ADDRESS)
    assert.are.same({ "ack", "x", "end" }, wire.prompt(second, "x"))
  end)

  it("takes another server's certificate for the host in the URL", function()
    local first, second = cluster(support.certificate "DNS:localhost")
    local env = first:environment()
    env.NATS_URL = "tls://localhost:" .. first.port
    wire.start_agent(first, ECHO, { env = env })
    first:kill()
    second:wait_for_subscriber(wire.ADDRESS)
  end)

  it("is not ready if the server denies it the prompts", function()
    local nats = support.nats { creds = true }
    local env = nats:environment()
    env.NATS_CREDS = nats.operator.add_user({ sub = { "_INBOX.agents.>" } }).creds
    local agent = support.start_agent(ECHO, { env = env, args = status.ARGS })
    local page = status.of(agent)
    support.eventually(function()
      return page:get("/readyz").body:find "denies an agent its prompts"
    end, "the reason")
    agent:wait_for_log("refused to subscribe to " .. wire.ADDRESS)
    assert.are.same({}, agent:log "taking prompts")
  end)

  it("turns to TLS if the server asks, and checks its certificate", function()
    local certificate = support.certificate()
    local nats = support.nats { tls = certificate }
    local env = { NATS_URL = nats.url:gsub("^tls", "nats"), CAUCUS_CA_FILE = certificate.file }
    assert.are.equal(0, support.run({ "agents", "--json" }, { env = env }).status)
    env.CAUCUS_CA_FILE = support.certificate().file
    assert.matches("TLS failed", support.run({ "agents" }, { env = env }).stderr)
  end)

  it("is not made in the clear for a tls:// address", function()
    local run = support.run { "agents", "--nats-url", (support.nats().url:gsub("^nats", "tls")) }
    assert.matches("the server does not offer it", run.stderr)
  end)

  it("ends the streams of the prompts that were on their way at a stop", function()
    local nats = support.nats()
    local agent = wire.start_agent(nats, [[
      function on_prompt(prompt, reply) if prompt.text == "stay" then reply:ask "?" end end]],
      { args = { "--grace=600" } })
    local staying, ended = wire.send(nats, "stay"), 0
    support.eventually(function() return staying[2] end, "the question")
    nats:subscribe("_INBOX.late", function(message)
      if message.data == "" and not message.headers then ended = ended + 1 end
    end)
    agent:freeze()
    for _ = 1, 100 do -- more than the agent reads in one turn
      nats:publish(wire.ADDRESS, ("x"):rep(100000), { reply = "_INBOX.late" })
    end
    nats:flush()
    agent:signal "sigterm"
    agent:thaw()
    support.eventually(function() return ended == 100 end, "every terminator")
    nats:publish(staying[2].data:match '"reply_subject":"(.-)"', "go")
    assert.are.same({ "ack", "? ?", "end" }, wire.finish(staying))
    assert.are.equal(0, agent:wait())
  end)

  it("is kept at a stop until a slow server has the replies #threads", function()
    local nats = support.nats()
    local agent = wire.start_agent(nats, [[
      local stopping
      function on_stop() stopping = true end
      function on_prompt()
        print "begun"
        repeat require("caucus").sleep(0.01) until stopping
        return ("x"):rep(10000000)
      end]], { args = { "--grace=600" } })
    local caller =
      wire.start_caller(nats, ("return #fabric.ask(%q, 'x').text"):format(wire.ADDRESS))
    agent:wait_for_output "begun"
    nats.process:freeze()
    agent:signal "sigterm"
    support.pause(1.5) -- longer than a stop waits for anything else
    nats.process:thaw()
    assert.are.equal(10000000, caller.results())
    assert.are.equal(0, agent:wait())
  end)

  it("does not outlast the grace if the server is frozen", function()
    local nats = support.nats()
    local agent = wire.start_agent(nats, ECHO, { args = { "--grace=0.1" } })
    wire.prompt(nats, "x")
    nats.process:freeze()
    agent:signal "sigterm"
    assert.are.equal(0, agent:wait(6)) -- the connection would give up after 7 s
  end)

  it("carries a reply that is larger than what may be on its way at once", function()
    local nats = support.nats()
    wire.start_agent(nats, [[function on_prompt() return ("x"):rep(10000000) end]])
    assert.are.equal(10000000,
      wire.call(nats, ("return #fabric.ask(%q, 'x').text"):format(wire.ADDRESS)))
  end)
end)
