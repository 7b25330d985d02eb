local common = require "spec.agent.common"
local support = require "spec.support"

local service

local function printed(body, options)
  return common.printed(service, body, options)
end

before_each(function() service = support.upstream() end)

describe("the caucus module", function()
  it("has the agent's id and settings", function()
    assert.are.same({ "agent-a\ta=b\tnil" },
      printed("print(caucus.id, caucus.settings.key, caucus.settings.other)",
        { args = { "--set", "key=a=b" } }))
  end)

  it("tells the time, and sleeps at least as long as asked", function()
    local before = os.time()
    local lines = printed "print(caucus.now()) caucus.sleep(0.05) print(caucus.now())"
    assert.is_true(before <= tonumber(lines[1]) and tonumber(lines[2]) < os.time() + 2)
    assert.is_true(lines[2] - lines[1] > 0.049)
  end)

  it("logs at the levels that --log-level lets through", function()
    local agent = common.start_running(service, [[
      for _, level in ipairs { "debug", "info", "warn", "error" } do
        caucus.log[level]("100%s", 7)
      end]], { args = { "--log-level=warn" } })
    common.printed_by(agent)
    agent:stop()
    assert.are.equal("warn  [agent-a] 100%s 7\nerror [agent-a] 100%s 7\n",
      (agent.stderr:gsub("%S+Z ", "")))
  end)

  for _, call in ipairs {
    "caucus.sleep(-1)", "caucus.sleep(0/0)", "caucus.spawn(1)", "caucus.every(0, print)",
    "caucus.every(1, print, { alin = true })", 'caucus.store.set("key", print)',
  } do
    it("raises on " .. call, function()
      assert.are.same({ "false" }, printed("print((pcall(function() " .. call .. " end)))"))
    end)
  end
end)

describe("caucus.spawn", function()
  it("runs functions side by side, and hands over their results", function()
    assert.are.same({ "false", "1\tnil\t3", "true\t1\tnil\t3" }, printed [[
      local go = false
      local function echo(...) repeat caucus.sleep(0) until go return ... end
      local waiter = caucus.spawn(echo, 1, nil, 3)
      print(waiter:done())
      caucus.spawn(function() go = true end)
      print(waiter:wait())
      print(waiter:done(), waiter:wait())]])
  end)

  it("returns a failure to the one who waits, or else logs it", function()
    local agent = common.start_running(service, [[
      caucus.spawn(error, "unseen")
      print(caucus.spawn(error, "seen"):wait())]])
    assert.are.same({ "nil\tseen\tscript" }, common.printed_by(agent))
    agent:wait_for_log "a spawned function failed: unseen"
  end)

  it("can be waited for with a timeout, and cancelled", function()
    assert.are.same({ "timeout", "closed", "cancelled" }, printed [[
      local future = caucus.spawn(function()
        local _ <close> = setmetatable({}, { __close = function() print "closed" end })
        caucus.sleep(500)
      end)
      print(select(3, future:wait(0.01)))
      future:cancel()
      print(select(3, future:wait()))]])
  end)
end)

describe("a timer", function()
  it("from after runs once, unless it is cancelled", function()
    assert.are.same({ "once" }, printed [[
      local ran = false
      caucus.after(0.01, function() print "cancelled" end):cancel()
      caucus.after(0.01, function() print "once" ran = true end)
      collectgarbage()
      repeat caucus.sleep(0.05) until ran]])
  end)

  it("from every outlives a failure, never overlaps itself, and can be cancelled", function()
    assert.are.same({ "3" }, printed [[
      local runs, busy, timer = 0, false, nil
      timer = caucus.every(0.005, function()
        if busy then print "overlap" end
        runs, busy = runs + 1, true
        if runs == 3 then timer:cancel() end
        caucus.sleep(0.02)
        busy = false
        error "typo"
      end)
      repeat caucus.sleep(0.01) until runs >= 3
      caucus.sleep(0.05)
      print(runs)]])
  end)

  describe("that is aligned", function()
    local SCRIPT = [[
      require("caucus").every(0.5, function(boundary) print(boundary) end, { align = true })
      function on_start() end]]

    it("does not run twice for one boundary across a restart", function()
      local agent = support.start_agent(SCRIPT)
      agent:wait_for_lines(1)
      local again = agent:restart()
      local boundary = tonumber(again:wait_for_lines(1)[1])
      assert.are.equal(0, boundary % 0.5)
      assert.is_true(boundary > tonumber(table.remove(agent:output())))
    end)

    it("makes up for a boundary that passed while it was down", function()
      local daily = SCRIPT:gsub("0%.5", "86400"):gsub("on_start%(%)", '%0 print "up"')
      local agent = support.start_agent(daily)
      agent:wait_for_output "up"
      agent:stop()
      common.sql(agent, "UPDATE store SET value = value - 3 * 86400")
      local now = os.time()
      local boundary = tonumber(agent:restart():wait_for_lines(2)[2])
      assert.is_true(boundary % 86400 == 0 and boundary > now - 86400)
    end)
  end)
end)

describe("caucus.store", function()
  it("keeps JSON values exactly, until they are deleted", function()
    assert.are.same({ '[[],{},9007199254740993,1.0,null]', "false", "nil\tnil" }, printed [==[
      local json, store = require "caucus.json", caucus.store
      store.set("it's", json.decode "[[],{},9007199254740993,1.0,null]")
      store.set("flag", false)
      print(json.encode(store.get "it's"))
      print(store.get "flag")
      store.delete "flag"
      print(store.get "flag", store.get "never")]==])
  end)

  it("outlives reloads and kill -9, and is each agent's own", function()
    local agent = support.start_agent [[
      local store = require("caucus").store
      function on_start()
        store.set("starts", (store.get "starts" or 0) + 1)
        print(store.get "starts")
      end]]
    agent:wait_for_lines(1)
    agent:signal "sighup"
    assert.are.same({ "1", "2" }, agent:wait_for_lines(2))
    assert.are.same({ "3" }, agent:restart():wait_for_lines(1))
    local other = support.start_agent(nil, { folder = agent.folder, id = "agent-b" })
    assert.are.same({ "1" }, other:wait_for_lines(1))
  end)
end)

describe("waiting", function()
  it("works inside pcall and xpcall", function()
    assert.are.same({ "true\tdone", "false\thandled late" }, printed [[
      print(pcall(function() caucus.sleep(0.001) return "done" end))
      print(xpcall(function() caucus.sleep(0.001) error("late", 0) end,
        function(problem) return "handled " .. problem end))]])
  end)

  it("works inside a script's own nested coroutines, unseen by them", function()
    service:open_election { peers = { "x" }, id = "t", invite = false }
    assert.are.same({ "true\t1 started", "true\t2 started", "true\tend", "dead" }, printed [[
      local outer = coroutine.create(function()
        for line in coroutine.wrap(function()
          for i = 1, 2 do coroutine.yield(i .. " " .. select(2, pcall(voting.get_status, "t"))) end
        end) do
          caucus.sleep(0.001)
          coroutine.yield(line)
        end
        return "end"
      end)
      for _ = 1, 3 do print(coroutine.resume(outer)) end
      print(coroutine.status(outer))]])
  end)

  it("cannot be cut short by another call that resumes the coroutine", function()
    assert.are.same({ "false", "true\twoke" }, printed [[
      local sleeper = coroutine.create(function()
        local me = coroutine.running()
        caucus.spawn(function() print((coroutine.resume(me))) end):wait()
        return "woke"
      end)
      print(coroutine.resume(sleeper))]])
  end)

  it("raises where Lua cannot yield, before any request is sent", function()
    local line = printed 'print(pcall(string.gsub, "t", ".", voting.get_status))'[1]
    assert.matches("^false\t.*wait", line)
    assert.are.same({}, service.server.requests)
  end)
end)
