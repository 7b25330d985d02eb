local crowd = require "spec.together.crowd"

describe("waiting for several futures", function()
  it("gives all the results in the list's order, or the first failure", function()
    local run = crowd { a = [[
      local function after(seconds, ...) caucus.sleep(seconds) return ... end
      function on_start()
        local ended = caucus.spawn(after, 0, "x")
        ended:wait()
        say("all", caucus.wait_all { caucus.spawn(after, 0.02, 1), ended,
          caucus.spawn(after, 0, 3) })
        say("none", #caucus.wait_all {})
        say("refused", caucus.wait_all { ended, caucus.spawn(after, 0, nil, "no", "refused") })
        say("raised", caucus.wait_all { caucus.spawn(error, "boom"), ended })
        say("slow", caucus.wait_all({ ended, caucus.spawn(after, 99) }, 0.01))
      end]] }
    assert.are.same({ { 1, "x", 3 } }, run.heard "all")
    assert.are.same({ 0 }, run.heard "none")
    run.failed("refused", "refused", "no")
    run.failed("raised", "script", "boom")
    run.failed("slow", "timeout")
  end)

  it("gives the first to end, and leaves the others running", function()
    local run = crowd { a = [[
      function on_start()
        local slow, quick = caucus.spawn(caucus.sleep, 99), caucus.spawn(math.modf, 2.5)
        say("first", caucus.wait_any { slow, quick, quick })
        say("again", slow:done(), (caucus.wait_any { slow, quick }))
        say("slow", caucus.wait_any({ slow }, 0.01))
      end]] }
    assert.are.same({ 2, 2, 0.5 }, run.heard "first")
    assert.are.same({ false, 2 }, run.heard "again")
    run.failed("slow", "timeout")
  end)

  it("gives each once, as they end, however long the loop's body waits", function()
    local run = crowd { a = [[
      function on_start()
        local ended, seen = caucus.spawn(math.abs, -1), {}
        ended:wait()
        local early = caucus.spawn(function() caucus.sleep(0) return 2 end)
        local late = caucus.spawn(function() return early:wait() + 1 end)
        local held = caucus.spawn(caucus.sleep, 99)
        for position, value, _, code in caucus.wait_each { held, late, early, ended, late } do
          seen[#seen + 1] = position .. "=" .. (value or code)
          if position == 3 then late:wait() end
          if position == 5 then held:cancel() end
        end
        for _ in caucus.wait_each {} do error "nothing to give" end
        say("seen", table.concat(seen, " "))
      end]] }
    assert.are.same({ "4=1 3=2 2=3 5=3 1=cancelled" }, run.heard "seen")
  end)

  it("leaves the rest running after a loop that is left, cancelled or forgotten", function()
    local run = crowd { a = [[
      function on_start()
        local go
        local slow = caucus.spawn(function() repeat caucus.sleep(0) until go return "slow" end)
        for _ in caucus.wait_each { slow, caucus.spawn(math.abs, 1) } do break end
        local step, state = caucus.wait_each { slow }
        local looping = caucus.spawn(step, state)
        looping:wait(0.01)
        say("shared", pcall(step, state))
        looping:cancel()
        do
          local _, closed <close> = caucus.wait_each { slow }
          looping = caucus.spawn(step, closed)
          looping:wait(0.01)
        end
        looping:wait()
        caucus.wait_each { slow }
        collectgarbage()
        go = true
        say("rest", step(state))
      end]] }
    assert.matches("another call is waiting", run.heard("shared")[2])
    assert.are.same({ 1, "slow" }, run.heard "rest")
  end)

  it("raises on a list of something else, and on futures that wait for each other", function()
    local run = crowd { a = [[
      function on_start()
        say("junk", pcall(caucus.wait_all, { 1 }))
        say("empty", pcall(caucus.wait_any, {}))
        local first, second
        first = caucus.spawn(function() return second:wait() end)
        second = caucus.spawn(function() return first:wait() end)
        say("circle", first:wait())
      end]] }
    assert.matches("list of futures", run.heard("junk")[2])
    assert.matches("at least one", run.heard("empty")[2])
    run.failed("circle", "script", "cannot wait for itself")
  end)

  it("finds that circle also when another waited first", function()
    local run = crowd { a = [[
      function on_start()
        local outer, inner, waiting
        outer = caucus.spawn(function()
          while not waiting do caucus.sleep(0) end
          say("circle", pcall(inner.wait, inner, 0.1))
        end)
        inner = caucus.spawn(function()
          waiting = true
          outer:wait()
        end)
        outer:wait()
      end]] }
    assert.matches("cannot wait for itself", tostring(run.heard("circle")[2]))
  end)
end)
