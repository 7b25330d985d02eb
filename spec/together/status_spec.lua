local crowd = require "spec.together.crowd"
local status = require "spec.support.status"
local support = require "spec.support"
local tcp = require "spec.support.tcp"
local uv = require "luv"

describe("the status server #threads", function()
  it("counts events and tasks once, whichever loops they cross", function()
    local run = crowd({
      b = [[
        function on_event(event) assert(event.name ~= "bad") end
        function on_task(seconds) caucus.sleep(seconds) end]],
      a = [[function on_start()
        events.ask("b", {})
        events.ask("b", { name = "bad" })
        delegation.call("agent.b", 0.2, { timeout = 0 })
        say("done", delegation.call("agent.b", 0))
      end]],
    }, { threads = 2, args = status.ARGS })
    run.heard "done"
    local server = status.of(run)
    local metrics = server:metrics()
    for series, value in pairs {
      ['caucus_events_total{outcome="handled"}'] = 1,
      ['caucus_events_total{outcome="failed"}'] = 1,
      ['caucus_tasks_total{outcome="handled"}'] = 2,
      ['caucus_messages_dropped_total{kind="late_reply"}'] = 1,
      ['caucus_messages_dropped_total{kind="late_answer"}'] = 0,
      ['caucus_delegations_total{outcome="succeeded"}'] = 1,
      ['caucus_delegations_total{outcome="failed"}'] = 1,
      caucus_tasks_unfinished = 0,
    } do
      assert.are.equal(value, metrics[series], series)
    end
    server:wait_for_agent "takes delegated tasks"
  end)

  it("is not ready while an agent cannot reach its queues", function()
    local address = "://127.0.0.1:" .. support.free_port()
    local run = crowd({ a = "function on_task() end function on_data() end" },
      { args = status.ARGS,
        env = { AMQP_URL = "amqp" .. address, REDIS_URL = "redis" .. address } })
    local server = status.of(run)
    server:wait_for_agent "cannot reach its queue of tasks"
    assert.are.equal(503, server:get("/readyz").status)
    assert.matches('"RabbitMQ"', server:get("/api/status").body)
    assert.matches('"Redis for tasks"', server:get("/api/status").body)
  end)
end)

describe("a script that uses none of this", function()
  it("has no more threads or connections for the servers being set", function()
    local port, connections = support.free_port(), 0
    support.defer(tcp.listen(port, function() connections = connections + 1 end))
    local function threads(source, env)
      local run = crowd({ a = source .. ' function on_start() caucus.sleep(0.1) say "up" end' },
        { env = env })
      run.heard "up"
      local count, scan = 0, uv.fs_scandir("/proc/" .. run.pid .. "/task")
      while uv.fs_scandir_next(scan) do
        count = count + 1
      end
      return count
    end
    local address = "://127.0.0.1:" .. port
    local env = {
      AMQP_URL = "amqp" .. address, NATS_URL = "nats" .. address,
      REDIS_URL = "redis" .. address, SUBJECT_DB_URL = "http" .. address,
    }
    assert.are.equal(threads "", threads("", env))
    assert.are.equal(0, connections)
    threads("function on_task() end", env)
    support.eventually(function() return connections > 0 end,
      "a script that does use it to connect")
  end)
end)
