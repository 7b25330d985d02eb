local crowd = require "spec.together.crowd"
local support = require "spec.support"

describe("delegation within a process #threads", function()
  require "spec.together.delegating"(it, function(scripts)
    return crowd(scripts, { threads = 2, args = { "--grace", "0" } })
  end)

  it("refuses a circle of waits, also through an event, unless a free hand can end it", function()
    local run = crowd({
      a = [[
        function on_task(how)
          if how == "self" then return select(3, delegation.call("agent.a", "end")) end
          if how == "late" then
            local call = caucus.spawn(delegation.call, "agent.a", "end")
            caucus.sleep(0.01)
            return select(3, call:wait())
          end
          if how == "event" then return events.ask("b", {}) end
        end
        function on_start()
          say("self", delegation.call("agent.a", "self"))
          say("late", delegation.call("agent.a", "late"))
          say("event", delegation.call("agent.a", "event"))
          say("depth", delegation.call("agent.b", 1))
        end]],
      b = [[
        delegation.serve { concurrency = 3 }
        function on_event() return select(3, delegation.call("agent.a", "end")) end
        function on_task(depth) return delegation.call("agent.b", depth + 1) or depth end]],
    }, { threads = 2 })
    assert.are.same({ "cycle" }, run.heard "self")
    assert.are.same({ "cycle" }, run.heard "late")
    assert.are.same({ "cycle" }, run.heard "event")
    assert.are.same({ 3 }, run.heard "depth")
  end)

  it("sees no circle once a handler has stopped waiting for a task", function()
    local run = crowd({
      a = [[
        function on_task(how)
          if how == "end" then return "answer" end
          caucus.spawn(delegation.call, "agent.b", how):wait(0.01)
          events.publish { type = "free" }
          while #events.history { type = "calling" } == 0 do caucus.sleep(0.001) end
          caucus.sleep(0.02)
        end
        function on_start() delegation.call("agent.a", "timed") end]],
      b = [[
        function on_task()
          while #events.history { type = "free" } == 0 do caucus.sleep(0.001) end
          events.publish { type = "calling" }
          say("back", delegation.call("agent.a", "end"))
        end]],
    }, { threads = 2 })
    assert.are.same({ "answer" }, run.heard "back")
  end)

  it("sees no circle through a task that a fan-out can do without", function()
    local run = crowd({
      a = [[
        function on_task(how)
          if how == "end" then return "answer" end
          delegation.fan_out({ "agent.b", "agent.c" }, { payload = how, policy = "any" })
        end
        function on_start() delegation.call("agent.a", "ask around") end]],
      b = [[
        function on_task()
          events.publish { type = "calling" }
          say("back", delegation.call("agent.a", "end"))
        end]],
      c = [[
        function on_task()
          while #events.history() == 0 do caucus.sleep(0.001) end
          return caucus.sleep(0.02) or "done"
        end]],
    }, { threads = 2 })
    assert.are.same({ "answer" }, run.heard "back")
  end)

  it("follows a reload to another queue", function()
    local run = crowd { a = [[function on_task() return 1 end function on_start() say "up" end]] }
    run.heard "up"
    run.save("a", [[
      delegation.serve { queue = "new" }
      function on_task() return 2 end
      function on_start()
        say("old", delegation.call "agent.a")
        say("new", delegation.call "new")
      end]])
    run.failed("old", "not_found")
    assert.are.same({ 2 }, run.heard "new")
  end)

  it("runs the example with no server", function()
    local example = require("luv").fs_realpath "examples/share_the_work.lua"
    local run = support.run { "elect", example, "--peers", "4" }
    assert.are.equal(0, run.status)
    assert.are.equal(1, #run:output "had 4 peers add up 1 to 3000: 4501500")
  end)
end)
