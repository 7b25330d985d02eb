local crowd = require "spec.together.crowd"
local support = require "spec.support"

local ECHO = [[function on_event(event) return event end]]

for _, threads in ipairs { 1, 3 } do
  describe(("events on %d loops #threads"):format(threads), function()
    local function start(scripts, args)
      return crowd(scripts, { threads = threads, args = args })
    end

    it("brings back an exact copy, with the true sender", function()
      local run = start { b = ECHO, c = "function on_event() end", a = [[
        function on_start()
          local content = { list = json.array(), big = 1 << 60, none = json.null }
          local echo = events.ask("b", { name = "hi", sender = "liar", content = content })
          say("echo", json.encode(echo), echo.content ~= content)
          say("nothing", events.ask("c", {}) == json.null)
        end]] }
      assert.are.same({ '{"content":{"big":1152921504606846976,"list":[],"none":null},'
        .. '"name":"hi","sender":"a","type":"generic"}', true }, run.heard "echo")
      assert.are.same({ true }, run.heard "nothing")
    end)

    it("tells the sender of each kind of failure, and the receiver lives on", function()
      local run = start {
        deaf = "function on_start() end",
        b = [[function on_event(event)
          if event.name == "raise" then error "boom" end
          if event.name == "function" then return print end
          if event.name == "slow" then caucus.sleep(0.05) say "handled" end
          return "alive"
        end]],
        a = [[function on_start()
          local loop = {}
          loop.next = loop
          say("unknown", events.tell("nobody", {}))
          say("deaf", events.ask("deaf", {}))
          say("raise", events.ask("b", { name = "raise" }))
          say("unsendable", events.ask("b", { name = "function" }))
          say("function", pcall(events.tell, "b", { content = print }))
          say("loop", pcall(events.tell, "b", { content = loop }))
          say("list", pcall(events.publish, json.array()))
          say("slow", events.ask("b", { name = "slow" }, { timeout = 0 }))
          events.tell("b", { name = "raise" })
          say("after", events.ask("b", {}))
        end]],
      }
      run.failed("unknown", "not_found", "'nobody'")
      run.failed("deaf", "not_found")
      run.failed("raise", "failed", "boom")
      run.failed("unsendable", "failed", "is a function")
      assert.matches("value.content is a function", run.heard("function")[2])
      assert.matches("cycle", run.heard("loop")[2])
      assert.matches("an event is not a list", run.heard("list")[2])
      run.failed("slow", "timeout")
      run.heard "handled"
      assert.are.same({ "alive" }, run.heard "after")
    end)

    it("keeps each sender's order, and one order of publications, in a seeded mix", function()
      local source = [[
        local last, published, count = {}, {}, 0
        events.subscribe { type = "news", own = true }
        events.subscribe { sender = "a" }
        function on_event(event)
          if math.random(20) == 1 then caucus.sleep(0) end
          assert(event.content > (last[event.sender] or 0), "out of order")
          last[event.sender], count = event.content, count + 1
          if event.number then table.insert(published, event.number) end
          if event.content < 301 then return end
          for _, id in ipairs { "a", "b", "c" } do if last[id] ~= 301 then return end end
          local history = events.history()
          for i, each in ipairs(history) do assert(published[i] == each.number, "another order") end
          say("end of " .. caucus.id, count, #published, #history)
        end
        function on_start()
          math.randomseed(caucus.id:byte())
          for i = 1, 300 do
            if i % 3 == 0 then
              events.publish { type = "news", content = i }
            else
              for _, id in ipairs { "a", "b", "c" } do
                assert((math.random(4) == 1 and events.ask or events.tell)(id, { content = i }))
              end
            end
          end
          events.publish { type = "news", content = 301 }
        end]]
      local run = start { a = source, b = source, c = source }
      for _, id in ipairs { "a", "b", "c" } do
        assert.are.same({ 903, 303, 303 }, run.heard("end of " .. id))
      end
      assert.are.same({}, run:log "failed")
    end)

    it("refuses a wait that could never end, and no other", function()
      local source = [[
        local actions = {}
        function actions.relay(path)
          local next_id = table.remove(path, 1)
          if not next_id then return "end" end
          local answer, _, code = events.ask(next_id, { name = "relay", content = path })
          return answer or code
        end
        function actions.through_future()
          return select(3, caucus.wait_all { caucus.spawn(events.ask, caucus.id, {}) })
        end
        function actions.awaited_late(path)
          local ask = caucus.spawn(actions.relay, path)
          local outer = caucus.spawn(function() caucus.sleep(0.005) return ask:wait() end)
          caucus.sleep(0.02)
          return outer:wait()
        end
        function actions.later()
          caucus.spawn(function()
            say("later", events.ask(caucus.id, { name = "relay", content = {} }))
          end)
          caucus.sleep(0.01)
        end
        function actions.idle()
          return { select(3, events.wait_idle()), (select(3, events.wait_idle(caucus.id))) }
        end
        function on_event(event) return actions[event.name](event.content) end
        function on_start()
          if caucus.id ~= "a" then return end
          say("line", events.ask("a", { name = "relay", content = { "b", "c" } }))
          say("ring", events.ask("a", { name = "relay", content = { "b", "c", "a" } }))
          say("future", events.ask("b", { name = "through_future" }))
          for _, path in ipairs { { "c" }, { "b" }, { "c", "b" } } do
            say("late " .. table.concat(path),
              events.ask("b", { name = "awaited_late", content = path }))
          end
          say("idle", events.ask("b", { name = "idle" }))
          events.tell("b", { name = "later" })
        end]]
      local run = start { a = source, b = source, c = source }
      assert.are.same({ "end" }, run.heard "line")
      assert.are.same({ "cycle" }, run.heard "ring")
      assert.are.same({ "cycle" }, run.heard "future")
      assert.are.same({ "end", "cycle", "cycle" },
        { run.heard("late c")[1], run.heard("late b")[1], run.heard("late cb")[1] })
      assert.are.same({ { "cycle", "cycle" } }, run.heard "idle")
      assert.are.same({ "end" }, run.heard "later")
    end)

    it("refuses one of two handlers that began apart and ask each other", function()
      local source = [[
        function on_event(event)
          if event.name ~= "go" then return "answer" end
          events.publish { type = "busy" }
          while #events.history() < 2 do caucus.sleep(0.001) end
          local answer, _, code = events.ask(caucus.id == "a" and "b" or "a", {})
          say(caucus.id, answer or code)
        end
        function on_start() events.tell(caucus.id, { name = "go" }) end]]
      local run = start { a = source, b = source }
      local outcomes = { run.heard("a")[1], run.heard("b")[1] }
      table.sort(outcomes)
      assert.are.same({ "answer", "cycle" }, outcomes)
    end)

    it("ends agents that feed each other, and knows when all are idle", function()
      local source = [[
        events.subscribe { type = "result" }
        function on_event() events.publish { type = "result" } end
        function on_start()
          if caucus.id ~= "a" then return end
          events.publish { type = "result" }
          say("idle", events.wait_idle(), #events.history())
        end]]
      local run = start { a = source, b = source }
      assert.are.same({ true, 257 }, run.heard "idle")
      run:wait_for_log("missed a published event", "looks like a loop")
    end)

    it("handles what is in the mailbox before it stops", function()
      local run = start {
        b = [[local count = 0
          function on_event()
            caucus.sleep(0.005)
            count = count + 1
            if count == 40 then say "all" end
          end]],
        a = [[function on_start() for _ = 1, 40 do events.tell("b", {}) end say "sent" end]],
      }
      run.heard "sent"
      assert.are.equal(0, run:stop())
      run.heard "all"
    end)
  end)
end

describe("a full mailbox", function()
  it("refuses events, and the receipt says who missed a publication", function()
    local run = crowd({
      b = [[events.subscribe { type = "news" } function on_event() caucus.sleep(99) end]],
      c = [[events.subscribe { type = "news" } function on_event() end]],
      a = [[function on_start()
        local sent = 0
        while events.tell("b", {}) do sent = sent + 1 end
        say("full", events.tell("b", {}))
        say("receipt", sent, events.publish { type = "news" })
      end]],
    }, { threads = 2, args = { "--grace", "0" } })
    run.failed("full", "overloaded", "10000")
    assert.are.same({ 10001,
      { number = 1, delivered = 1, failed = { b = "'b' has 10000 messages waiting" } } },
      run.heard "receipt")
  end)
end)

describe("a large publication #threads", function()
  it("counts once in the backlog, and each subscriber has its own table", function()
    local scripts = { a = [[function on_start()
      for round = 1, 3 do
        say("sent " .. round, events.publish { type = "news", content = { ("x"):rep(600 << 10) } })
        events.wait_idle()
      end
    end]] }
    for i = 1, 6 do
      scripts["b" .. i] = [[events.subscribe { type = "news" }
        function on_event(event) assert(#table.remove(event.content) == 600 << 10) end]]
    end
    local run = crowd(scripts, { threads = 3, args = { "--max-backlog", "1" } })
    for round = 1, 3 do
      assert.are.same({ { number = round, delivered = 6, failed = {} } },
        run.heard("sent " .. round))
    end
    assert.are.equal(0, run:stop())
    assert.are.same({}, run:log "failed")
  end)
end)

describe("the history", function()
  it("is read only after a whole number", function()
    local run = crowd { a = [[function on_start()
      say("after", pcall(events.history, { after = 1.5 }))
    end]] }
    assert.matches("'after' must be a whole number", run.heard("after")[2])
  end)
end)

describe("subscriptions", function()
  it("match by type and sender, once, from now on, until cancelled", function()
    local run = crowd {
      b = [[function on_event(event)
        events.publish { type = event.name, name = event.content }
      end]],
      a = [[function on_start()
        local function from_b(type, name) events.ask("b", { name = type, content = name }) end
        local function names(list)
          for i, event in ipairs(list) do list[i] = event.name end
          return table.concat(list, " ")
        end
        from_b("x", "early")
        local by_type = events.subscribe { type = "x" }
        events.subscribe { type = "y", sender = "c" }
        local by_sender = events.subscribe { sender = "b" }
        from_b("x", "twice")
        events.publish { type = "x", name = "own" }
        by_sender:cancel()
        from_b("y", "other")
        by_type:cancel()
        by_type:cancel()
        from_b("x", "late")
        events.wait_idle()
        say("got", names(events.kept { remove = true }), #events.kept())
        say("history", names(events.history { type = "x", sender = "b" }),
          names(events.history { after = 3 }))
      end]],
    }
    assert.are.same({ "twice", 0 }, run.heard "got")
    assert.are.same({ "early twice late", "other late" }, run.heard "history")
  end)

  it("miss nothing and double nothing across a reload #threads", function()
    local listener = [[
      events.subscribe { type = "tick" }
      function on_stop() caucus.sleep(0.05) end
      function on_event(event) print("tick " .. event.content) end
      function on_start(reason) say(reason) end]]
    local run = crowd({ b = listener, a = [[
      function on_start()
        for i = 1, math.huge do
          events.publish { type = "tick", content = i }
          caucus.sleep(0.002)
        end
      end]] }, { threads = 2 })
    run.heard "start"
    run.save("b", listener .. " -- again")
    run.heard "reload"
    run:wait_for_lines(#run:output() + 10)
    for i, line in ipairs(run:output "tick") do
      assert.are.equal("tick " .. i, line)
    end
  end)
end)

describe("the default handler", function()
  local MACHINE = [[
    events.machine { initial = "idle", states = {
      idle = { start = { to = "working", action = function(arguments)
        caucus.sleep(0)
        if not arguments.job then return nil, "no job" end
      end } },
      working = { finish = "idle" },
    } }]]

  it("drives the machine by declared triggers, and keeps state and events over a reload", function()
    local run = crowd { b = MACHINE, a = [[
      local function fire(name, content)
        return events.ask("b", { type = "trigger", name = name, content = content })
      end
      function on_start()
        say("early", fire "finish")
        say("refused", fire "start")
        say("started", fire("start", { job = 7 }))
        for i = 1, 1005 do events.tell("b", { content = i }) end
        say("idle", events.wait_idle "b")
      end]] }
    run.failed("early", "failed", "the state 'idle' has no trigger called 'finish'")
    run.failed("refused", "failed", "no job")
    assert.are.same({ "working" }, run.heard "started")
    run.heard "idle"
    run.save("b", MACHINE .. [[
      function on_start()
        local kept = events.kept()
        say("kept", events.state(), #kept, kept[1].content)
      end]])
    assert.are.same({ "working", 1000, 6 }, run.heard "kept")
  end)

  it("fails a trigger once the script has spoiled the present state", function()
    local run = crowd { a = [[
      local states = { idle = { go = "idle" } }
      events.machine { initial = "idle", states = states }
      function on_start()
        states.idle = 5
        say("go", events.ask("a", { type = "trigger", name = "go" }))
      end]] }
    run.failed("go", "failed", "no state called 'idle'")
  end)

  it("refuses a machine that names a state it lacks", function()
    local run = crowd { a = [[events.machine { initial = "a", states = { a = { go = "typo" } } }]] }
    assert.are_not.equal(0, run:wait())
    assert.matches("no state called 'typo'", run.stderr)
  end)
end)

describe("events between processes #threads", function()
  local nats
  before_each(function() nats = support.nats() end)

  local function start(scripts, args)
    local run = crowd(scripts, { threads = 2, args = args, env = { NATS_URL = nats.url } })
    for id in pairs(scripts) do
      nats:wait_for_subscriber("caucus.events.agent." .. id:gsub("%.", "%%2E"):gsub(" ", "%%20"))
    end
    return run
  end

  it("work as they do within one", function()
    start { ["far. away"] = [[
      function on_event(event)
        if event.name == "raise" then error "boom" end
        if event.name == "back" then return select(3, events.ask(event.sender, {})) end
        if event.name == "huge" then return ("x"):rep(2 << 20) end
        return event
      end]] }
    local run = start { a = [[
      function on_event() return events.ask("far. away", { name = "back" }) end
      function on_start()
        say("echo", events.ask("far. away", { content = { 1 } }))
        say("told", events.tell("far. away", {}), events.wait_idle "far. away")
        say("raise", events.ask("far. away", { name = "raise" }))
        say("huge", events.ask("far. away", { name = "huge" }))
        say("unknown", events.tell("nobody", {}))
        say("ring", events.ask("a", {}))
      end]] }
    assert.are.same({ { type = "generic", name = "", sender = "a", content = { 1 } } },
      run.heard "echo")
    assert.are.same({ true, true }, run.heard "told")
    run.failed("raise", "failed", "boom")
    run.failed("huge", "too_large")
    run.failed("unknown", "not_found", "'nobody'")
    assert.are.same({ "cycle" }, run.heard "ring")
  end)

  it("arrive once and in order on every loop, and once in the history", function()
    local listener = [[
      events.subscribe { type = "news" }
      local count = 0
      function on_event(event)
        count = count + 1
        assert(event.content == count, "out of order")
        if count == 100 then say(caucus.id, #events.history()) end
      end]]
    local far = start { b = listener, c = listener }
    local near = start { d = listener, a = [[function on_start()
      for i = 1, 100 do
        if i % 2 == 0 then
          events.publish { type = "news", content = i }
        else
          for _, id in ipairs { "b", "c", "d" } do events.tell(id, { content = i }) end
        end
      end
    end]] }
    assert.are.same({ 50, 50, 50 }, { far.heard("b")[1], far.heard("c")[1], near.heard("d")[1] })
    assert.are.same({}, far:log "failed")
  end)

  it("get one number, though a loop hears them only after the history has moved on", function()
    local run = start({
      b = [[events.subscribe { sender = "far" }
        function on_event(event)
          if event.type == "news" then return say("b", event.number) end
          say "held"
          os.execute "until [ -e go ] || ! kill -0 $PPID; do sleep 0.01; done"
        end]],
      c = [[events.subscribe { type = "news" }
        function on_event(event)
          for _ = 1, 3 do events.publish { content = ("x"):rep(6 << 20) } end
          say("c", event.number, #events.history { type = "news" })
        end]],
    }, { "--trusted", "--cpu-limit", "60" })
    local function publish(number, type)
      nats:publish("caucus.events.published",
        { origin = "far", event = { type = type, name = "", sender = "far", number = number } })
    end
    publish(8, "hold")
    run.heard "held"
    publish(9, "news")
    assert.are.same({ 2, 0 }, run.heard "c")
    run.folder:write("go", "")
    assert.are.same({ 2 }, run.heard "b")
  end)

  it("drop what is malformed, report an outage, and go on after it", function()
    local far = start { b = ECHO }
    nats:publish("caucus.events.published", "{")
    nats:publish("caucus.events.agent.b", { kind = "ask", event = 1 })
    far:wait_for_log("caucus.events.published is not an event")
    far:wait_for_log("caucus.events.agent.b is not an event")
    nats:kill()
    local near = crowd({ a = [[function on_start()
      say("away", events.ask("b", {}))
      say("unsent", events.publish({}).unsent ~= nil)
      while not events.ask("b", {}) do caucus.sleep(0.02) end
      say "back"
    end]] }, { env = { NATS_URL = nats.url } })
    near.failed("away", "unreachable")
    assert.are.same({ true }, near.heard "unsent")
    nats:start()
    near.heard "back"
  end)
end)
