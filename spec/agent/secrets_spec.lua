local common = require "spec.agent.common"
local support = require "spec.support"

describe("secrets", function()
  local function assert_hidden(agent)
    agent:stop()
    assert.is_nil(agent.stderr:find "s3cret")
  end

  for _, format in ipairs { "text", "json" } do
    it("stay out of a " .. format .. " log, though servers fail and repeat them", function()
      local service = support.upstream {
        redis = support.redis { user = "ann", password = "s3cret/redis" },
        nats = support.nats { token = "s3cret-nats" },
      }
      local agent = service:start_agent(common.VOTER, {
        env = { VOTING_TOKEN = "s3cret-token" },
        args = { "--log-level=debug", "--log-format=" .. format },
      })
      service:fail("submit-vote", function(request)
        return { status = 401, json = { error = "bad " .. request.headers.authorization } }
      end, 1)
      common.hold_election(service, agent)
      agent:wait_for_log "bad Bearer ***"
      service.redis:kill()
      service.nats:kill()
      agent:wait_for_log("Redis", "unavailable")
      agent:wait_for_log("NATS", "unavailable")
      assert_hidden(agent)
    end)
  end

  it("stay out of the log when a message is cut short within one", function()
    local service = support.upstream { redis = support.redis() }
    local token = ("s3cret"):rep(500)
    local agent = service:start_agent(common.VOTER, { env = { VOTING_TOKEN = token } })
    service:fail("submit-vote", function(request)
      return { status = 401, json = { error = "bad " .. request.headers.authorization } }
    end, 1)
    common.hold_election(service, agent)
    agent:wait_for_log "bad Bearer ***"
    assert_hidden(agent)
  end)

  it("in a service's URL go as basic authentication, and stay out of the log", function()
    local service = support.upstream { redis = support.redis(), one_url = true }
    local url = service:environment().VOTING_URL:gsub("//", "//ann:s3cret%%2F@")
    local agent = service:start_agent(common.VOTER, { env = { VOTING_URL = url } })
    service:fail("submit-vote", function(request)
      return { status = 401, json = { error = "bad " .. request.headers.authorization } }
    end, 1)
    common.hold_election(service, agent)
    for _, request in ipairs(service.server.requests) do
      assert.are.equal("Basic YW5uOnMzY3JldC8=", request.headers.authorization)
    end
    assert_hidden(agent)
    assert.is_nil(agent.stderr:find "YW5uOnMzY3JldC8")
  end)

  it("are not shown when their URL is malformed", function()
    for _, url in ipairs { "redis://ann:s3cret@127.0.0.1:port", "reddis://:s3cret@127.0.0.1" } do
      local agent = support.start_agent(common.VOTER, { env = { VOTING_REDIS_URL = url } })
      assert.are.equal(2, agent:wait())
      assert.matches("VOTING_REDIS_URL", agent.stderr)
      assert_hidden(agent)
    end
  end)
end)

describe("outside text in the log", function()
  local HOSTILE = "one\nerror forged \27[2J"

  local function log_of(format)
    local service = support.upstream { redis = support.redis() }
    local agent = service:start_agent(common.VOTER, { args = { "--log-format", format } })
    service:fail("submit-vote", { status = 400, json = { error = HOSTILE } }, 1)
    common.hold_election(service, agent)
    agent:stop()
    return agent
  end

  it("cannot start a line or steer a terminal", function()
    local agent = log_of "text"
    assert.are.equal(1, #agent:log("one", "forged"))
    assert.is_nil(agent.stderr:find "\27")
  end)

  it("is an exact string in a JSON log", function()
    local record = support.json.decode(log_of("json"):log("forged")[1])
    assert.are.same({ "warn", "agent-a" }, { record.level, record.agent })
    assert.matches(HOSTILE, record.message, 1, true)
  end)
end)
