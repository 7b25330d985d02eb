local common = require "spec.agent.common"
local support = require "spec.support"

local HTML = { ["content-type"] = "text/html" }

describe("an agent", function()
  local service, agent

  before_each(function()
    service = support.upstream { redis = support.redis() }
    agent = service:start_agent(common.VOTER)
  end)

  for name, fault in pairs {
    ["408"] = { status = 408 },
    ["429"] = { status = 429 },
    ["500"] = { status = 500, json = { error = "Internal server error" } },
    ["503"] = { status = 503 },
    ["a proxy's 502 page"] = { status = 502, headers = HTML, body = "<h1>Bad Gateway</h1>" },
    ["a proxy's 404 page"] = { status = 404, headers = HTML, body = "<h1>Not Found</h1>" },
    ["a 200 that is a page"] = { headers = HTML, body = "<h1>Sign in</h1>" },
    ["a 200 of the wrong shape"] = { body = "[1]" },
    ["a redirect"] = { status = 302, headers = { location = "/elsewhere" } },
    ["a database outage"] = { status = 400, json = { error = "No servers found yet" } },
    ["a connection cut before the request is handled"] = { cut = "all" },
    ["a connection cut before the reply"] = { handled = true, cut = "all" },
    ["a reply cut short"] = { handled = true, cut = "part" },
  } do
    it("gets its one vote in, and the result, after " .. name, function()
      service:fail("submit-vote", fault, 1)
      service:fail("get-report", fault, 1)
      local task = common.hold_election(service, agent)
      common.assert_one_ballot(task)
      assert.is_true(#task.attempts > 1)
      assert.is_true(#service:requests "get-report" > 1)
      assert.are.equal(3, #agent:output(task.id))
    end)
  end

  it("waits as long as Retry-After asks", function()
    service:fail("submit-vote", { status = 429, headers = { ["retry-after"] = 1 } }, 1)
    common.hold_election(service, agent)
    local requests = service:requests "submit-vote"
    assert.is_true(requests[2].time - requests[1].time > 0.99)
  end)

  it("votes once a service that was down is back, and says why it waited", function()
    service:stop()
    local task = service:open_election { peers = { agent.id } }
    agent:wait_for_log("warn", task.id, "will be retried")
    service:start()
    agent:wait_for_output("result " .. task.id .. " won")
  end)

  it("learns a result that came about while the service was down", function()
    local task = common.open_unfinished(service, agent)
    service:wait_for_requests("get-report", 1)
    service:stop()
    task:complete()
    agent:wait_for_log("warn", "refused")
    service:start()
    agent:wait_for_output("result " .. task.id .. " won")
  end)

  it("asks for the status, through an outage, if a report does not name its task", function()
    service:fail("get-status", { status = 503 }, 2)
    local task = common.open_unfinished(service, agent)
    task:wait_for_vote(agent.id)
    task:complete()
    task.report.task = nil
    agent:wait_for_output("result " .. task.id .. " won")
    assert.are.equal(3, #service:requests "get-status")
  end)

  it("goes on with other elections while one reply is delayed", function()
    service:fail("submit-vote", { handled = true, hold = true }, 1)
    local slow = service:open_election { peers = { agent.id } }
    local request = service:wait_for_requests("submit-vote", 1)[1]
    common.hold_election(service, agent)
    request.release()
    agent:wait_for_output("result " .. slow.id .. " won")
    assert.are.equal(1, #slow.attempts)
  end)
end)
