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
