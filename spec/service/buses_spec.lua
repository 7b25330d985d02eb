local agents = require "spec.agent.common"
local common = require "spec.service.common"
local support = require "spec.support"

local json = support.json

local function nth(messages, number)
  return json.decode(support.eventually(function() return messages[number] end, "a message").data)
end

local function start_agent(service, bus, id, options)
  local env = support.merge(bus:environment(), { VOTING_URL = service.url })
  return support.start_agent(agents.VOTER, support.merge({ id = id, env = env }, options))
end

for _, kind in ipairs { { "redis", "ORG_REDIS_URL" }, { "nats", "ORG_NATS_URL" } } do
  describe("the service on " .. kind[1] .. " #threads", function()
    local bus
    before_each(function() bus = support[kind[1]]() end)

    it("invites voters and options, and tells everyone the result", function()
      local service = common.serve { env = { [kind[2]] = bus.url } }
      local voter, option, creator = bus:subscribe "x", bus:subscribe "c", bus:subscribe "creator"
      local id = service:create(common.task { org_ids = { "x" } })
      local custom = kind[1] == "nats" and "dsl_output" or "custom_data"
      local invitation = {
        event_type = "voting_invite", sender_subject_id = "creator",
        event_data = { [custom] = {}, voting_info = service:bundle(id).subject_spec },
      }
      assert.are.same({ invitation, invitation }, { nth(voter, 1), nth(option, 1) })

      service:cast(id, { "x", "a" })
      local result = { event_type = "voting_result", task_id = id, event_data = {
        social_task_id = id, winners = { "a" },
        post_award_payload = { coordinator = "a", goal = {} },
      } }
      assert.are.same({ result, result, result },
        { nth(voter, 2), nth(option, 2), nth(creator, 1) })
    end)

    it("keeps invitations through an outage and a crash", function()
      bus:kill()
      local service = common.serve { env = bus:environment() }
      for _ = 1, 300 do
        service:create()
      end
      service.process:wait_for_log "unavailable"
      service = service:restart()
      service.process:wait_for_log "unavailable"
      service.process:freeze()
      bus:start()
      local messages = bus:subscribe "a"
      service.process:thaw()
      local invited = {}
      for i = 1, 300 do
        local id = nth(messages, i).event_data.voting_info.social_task_id
        assert.is_nil(invited[id])
        invited[id] = true
      end
    end)

    it("holds an election among agents in processes of their own", function()
      local service, peers = common.serve { env = bus:environment() }, {}
      for _, id in ipairs { "a", "b", "c" } do
        peers[id] = start_agent(service, bus, id, { args = { "--poll-seconds", "600" } })
        bus:wait_for_subscriber(id)
      end
      local id = service:create()
      local winner = service:report(id).winners[1]
      for name, peer in pairs(peers) do
        peer:wait_for_output("result " .. id .. (name == winner and " won" or " lost"))
      end
    end)
  end)
end

describe("an agent that was away", function()
  it("finds its open task, with the custom data, and the result that it missed", function()
    local redis = support.redis()
    local service = common.serve_rules { ask = "function invite() return { hint = 'c' } end" }
    local open =
      service:create(common.task { org_ids = { "a" }, voting_request = common.hook "ask" })
    service:wait_for_status(open, "started")
    local agent = start_agent(service, redis, "a", { files = {
      ["hinted.lua"] = agents.voter_with "function choose(_, custom) return custom.hint end",
    }, script = "hinted.lua" })
    agent:wait_for_output("result " .. open)
    assert.are.same({ "c" }, service:report(open).winners)

    agent:stop()
    local missed = service:create(common.task { org_ids = { "x" } })
    service:cast(missed, { "x", "a" })
    service:report(missed)
    agent:restart():wait_for_output("result " .. missed .. " won")
  end)
end)

describe("NATS", function()
  local nats
  before_each(function() nats = support.nats() end)

  local function serve(rules, args)
    local service = common.serve_rules(rules, { env = nats:environment(), args = args })
    nats:wait_for_subscriber "vote.submit"
    return service
  end

  it("carries votes, which wait out a failing check", function()
    local service = serve { gate = "function check() error 'typo' end" }
    local id = service:create(common.public(1, { voting_pqt = common.hook "gate" }))
    nats:publish("vote.submit", "junk")
    nats:publish("vote.submit", common.vote("task_0", "x"))
    nats:publish("vote.submit", common.vote(id, "x", "b"))
    service.process:wait_for_log("dropped 1 vote", "invalid JSON")
    service.process:wait_for_log("dropped 1 vote", "Invalid social_task_id")
    service.process:wait_for_log "typo"
    service.folder:save("rules/gate.lua", "function check() return { qualified = true } end")
    assert.are.same({ "b" }, service:report(id).winners)
  end)

  it("carries only signed votes once there are tokens", function()
    local tokens = support.folder():write("tokens", "creator secret-0\na secret-a\nb secret-b\n")
    local service = serve({ none = "" }, { "--tokens", tokens })
      :with { Authorization = "Bearer secret-0" }
    local id = service:create(common.public(1))
    local function signed(vote, token)
      local text = json.encode(vote)
      local digest =
        support.output_of({ "openssl", "dgst", "-sha256", "-hmac", token }, { stdin = text })
      return { vote = text, signature = digest:match "(%x+)%s*$" }
    end
    nats:publish("vote.submit", common.vote(id, "a", "a"))
    nats:publish("vote.submit", signed(common.vote(id, "a", "b"), "secret-b"))
    nats:publish("vote.submit", signed(common.vote(id, "a", "c"), "secret-a"))
    assert.are.same({ "c" }, service:report(id).winners)
  end)

  it("never gets an id that is not one literal subject", function()
    local service, all = serve { none = "" }, nats:subscribe ">"
    service:create(common.task { org_ids = { "a" }, voting_options = { ["x y"] = "", ["*"] = "" } })
    service:create(common.task { org_ids = { "last" }, voting_options = { last = "" } })
    nth(all, 2)
    assert.are.same({ "a", "last" }, common.pluck(all, "channel"))
  end)

  it("gives up on a message that is too large for it, and sends the next", function()
    local service, messages = serve { none = "" }, nats:subscribe "a"
    service:create(common.task { description = ("x"):rep(1200000) })
    local id = service:create()
    assert.are.equal(id, nth(messages, 1).event_data.voting_info.social_task_id)
    service.process:wait_for_log "giving up on a message"
  end)
end)
