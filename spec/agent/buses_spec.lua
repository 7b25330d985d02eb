local common = require "spec.agent.common"
local loop = require "spec.support.loop"
local support = require "spec.support"
local uv = require "luv"

local PASSWORD = "p@ss:w/rd %é"

local function assert_works(bus, options)
  local service = support.upstream { [bus.name:lower()] = bus }
  common.hold_election(service, service:start_agent(common.VOTER, options))
end

-- Returns the agent, which says `...` of its bus and keeps trying.
local function assert_complains(bus, env, ...)
  local service = support.upstream { [bus.name:lower()] = bus }
  local agent = service:start_agent(common.VOTER, { env = env, ready = false })
  agent:wait_for_log(bus.name, ...)
  assert.are.equal(0, bus:subscribers(agent.id))
  return agent
end

describe("Redis", function()
  it("takes a password", function()
    assert_works(support.redis { password = PASSWORD })
  end)

  it("takes an ACL user", function()
    assert_works(support.redis { user = "ann", password = PASSWORD })
  end)

  it("takes a database number in its URL", function()
    local redis = support.redis()
    assert_works(redis, { env = { VOTING_REDIS_URL = redis.url .. "/3" } })
  end)

  it("says when the password is wrong or missing", function()
    local redis = support.redis { password = PASSWORD }
    assert_complains(redis, { VOTING_REDIS_URL = redis:url_with("", "wrong") }, "refused the login")
    assert_complains(redis, { VOTING_REDIS_URL = redis:url_with() }, "NOAUTH")
  end)

  it("is used although it cannot save to its disk, and so refuses PING", function()
    local redis = support.redis()
    local service = support.upstream { redis = redis }
    assert(uv.fs_mkdir(redis.folder:path "dump.rdb", tonumber("700", 8)))
    redis:command("CONFIG", "SET", "save", "3600 1")
    redis:command "BGSAVE"
    loop.eventually(function() return not pcall(redis.flush, redis) end, "a failed save")
    common.hold_election(service, service:start_agent(common.VOTER))
  end)

  it("is waited for while it has too many clients, with no blame on the login", function()
    local redis = support.redis { args = { "--maxclients", "1" } }
    local service = support.upstream { redis = redis }
    local agent = service:start_agent(common.VOTER, { ready = false })
    agent:wait_for_log("not ready", "max number of clients")
    redis:command("CONFIG", "SET", "maxclients", "100")
    redis:wait_for_subscriber(agent.id)
    common.hold_election(service, agent)
    assert.are.same({}, agent:log "refused the login")
  end)

  it("serves one agent although an ACL denies another its channel", function()
    local redis = support.redis { user = "ann", password = PASSWORD, channels = "agent-*" }
    local service = support.upstream { redis = redis }
    local agent = service:start_agent(common.VOTER, { args = { "--id=denied", "--id=agent-a" } })
    agent:wait_for_log("refused to subscribe to denied")
    common.hold_election(service, agent)
  end)
end)

describe("NATS #threads", function()
  it("takes a token, from NATS_TOKEN or the URL", function()
    local nats = support.nats { token = "t0ken" }
    assert_works(nats)
    assert_works(nats, { id = "b", env = { NATS_TOKEN = false, NATS_URL = nats:url_with "t0ken" } })
  end)

  it("takes a user and password, from variables or the URL", function()
    local nats = support.nats { user = "ann", password = PASSWORD }
    assert_works(nats)
    local env = { NATS_USER = false, NATS_PASS = false, NATS_URL = nats:url_with("ann", PASSWORD) }
    assert_works(nats, { id = "b", env = env })
  end)

  it("takes a credentials file, also for VOTING_NATS_URL", function()
    local nats = support.nats { creds = true }
    assert_works(nats)
    assert_works(nats, { id = "b", env = {
      NATS_URL = false, NATS_CREDS = false,
      VOTING_NATS_URL = nats.url, VOTING_NATS_CREDS = nats.creds,
    } })
  end)

  it("says when the token is wrong", function()
    local nats = support.nats { token = "t0ken" }
    assert_complains(nats, { NATS_TOKEN = "wrong" }, "refused the login")
  end)

  it("does not give NATS_URL's token to a separate VOTING_NATS_URL", function()
    local nats, other = support.nats { token = "t0ken" }, support.nats { token = "t0ken" }
    local env = { NATS_URL = other.url, VOTING_NATS_URL = nats.url }
    assert_complains(nats, env, "refused the login")
  end)

  it("gives choose upstream's dsl_output as the custom data", function()
    local service = support.upstream { nats = support.nats() }
    local agent = service:start_agent "function choose(_, custom) return custom.pick end"
    local task = common.open_unfinished(service, agent, { custom = { pick = "silent" } })
    assert.are.same({ selected_option = "silent" }, task:wait_for_vote(agent.id))
  end)

  it("and Redis together bring one vote and one result", function()
    local service = support.upstream { redis = support.redis(), nats = support.nats() }
    local agent = service:start_agent(common.VOTER)
    local task = service:open_election { peers = { agent.id } }
    task:invite(service.nats)
    agent:wait_for_output("result " .. task.id)
    common.hold_election(service, agent)
    assert.are.equal(3, #agent:output(task.id))
  end)
end)

for name, start in pairs { ["Redis"] = support.redis, ["NATS #threads"] = support.nats } do
  describe(name, function()
    it("works over TLS with --ca-file", function()
      local certificate = support.certificate()
      assert_works(start { tls = certificate },
        { env = { CAUCUS_CA_FILE = false }, args = { "--ca-file", certificate.file } })
    end)

    it("is not used with a certificate from an unknown authority", function()
      assert_complains(start { tls = support.certificate() }, { CAUCUS_CA_FILE = false }, "TLS")
    end)

    it("is not used with a certificate for another name", function()
      assert_complains(start { tls = support.certificate "DNS:other.invalid" }, {}, "TLS")
    end)

    it("is waited for at the start, and found again after a restart", function()
      local bus = start()
      local service = support.upstream { [bus.name:lower()] = bus }
      bus:stop()
      local agent = service:start_agent(common.VOTER, { ready = false })
      agent:wait_for_log(bus.name, "unavailable")
      for _ = 1, 2 do
        bus:restart()
        bus:wait_for_subscriber(agent.id)
        common.hold_election(service, agent)
      end
    end)
  end)
end

describe("the voting service", function()
  it("may be one VOTING_URL", function()
    local service = support.upstream { redis = support.redis(), one_url = true }
    common.hold_election(service, service:start_agent(common.VOTER))
  end)

  it("works over HTTPS", function()
    local service = support.upstream { redis = support.redis(), tls = support.certificate() }
    common.hold_election(service, service:start_agent(common.VOTER))
  end)

  it("gets no vote if its certificate cannot be trusted", function()
    local service = support.upstream { redis = support.redis(), tls = support.certificate() }
    local agent = service:start_agent(common.VOTER, { env = { CAUCUS_CA_FILE = false } })
    local task = service:open_election { peers = { agent.id } }
    agent:wait_for_log(task.id, "certificate")
    assert.are.same({}, service.server.requests)
  end)

  it("is reached directly, whatever http_proxy says", function()
    local proxy = support.http.serve(function() return { status = 502 } end)
    local service = support.upstream { redis = support.redis() }
    local agent = service:start_agent(common.VOTER, { env = { http_proxy = proxy.url } })
    common.hold_election(service, agent)
    assert.are.same({}, proxy.requests)
  end)
end)
