local common = require "spec.agent.common"
local support = require "spec.support"

local function version(name, more)
  return common.voter_with(([[
    function on_start(reason) print("start %s " .. reason) end
    function on_stop(reason) print("stop %s " .. reason) end
  ]]):format(name, name) .. (more or ""))
end

describe("an agent", function()
  local service, folder

  before_each(function()
    service, folder = support.upstream { redis = support.redis() }, support.folder()
  end)

  local function start(source, options)
    return service:start_agent(source, support.merge({ folder = folder }, options))
  end

  local function release(number, source)
    return folder:write(number .. "/agent.lua", source)
  end

  -- Each puts the script at app/agent.lua. A watch is easily lost by the first save, hence two.
  for way, save in pairs {
    ["in place"] = function(source) folder:write("app/agent.lua", source) end,
    ["by a rename over it"] = function(source) folder:save("app/agent.lua", source) end,
    ["after moving the old file aside"] = function(source)
      os.rename(folder:path "app/agent.lua", folder:path "app/agent.lua~")
      folder:write("app/agent.lua", source)
    end,
    ["after deleting its folder"] = function(source)
      folder:remove "app"
      support.pause(0.05)
      folder:write("app/agent.lua", source)
    end,
    ["through a link to another folder"] = function(source, number)
      folder:write("app/.keep", "")
      local target = folder:write("elsewhere/real.lua", source)
      if number == 1 then folder:link("app/agent.lua", target) end
    end,
    ["by swapping a link to it"] = function(source, number)
      folder:write("app/.keep", "")
      folder:link("app/agent.lua", release(number, source))
    end,
    ["by swapping a link to its folder"] = function(source, number)
      release(number, source)
      folder:link("app", tostring(number))
    end,
    ["as Kubernetes updates a ConfigMap"] = function(source, number)
      release("app/.." .. number, source)
      folder:link("app/..data", ".." .. number)
      if number == 1 then folder:link("app/agent.lua", "..data/agent.lua") end
      folder:remove("app/.." .. number - 1)
    end,
  } do
    it("reloads each time its script is saved " .. way, function()
      save(version(1), 1)
      local agent = start(nil, { script = "app/agent.lua" })
      for number = 2, 3 do
        save(version(number), number)
        agent:wait_for_output("start " .. number)
      end
      assert.are.same(
        { "start 1 start", "stop 1 reload", "start 2 reload", "stop 2 reload", "start 3 reload" },
        agent:output())
    end)
  end

  it("reloads on SIGHUP", function()
    local agent = start(version(1))
    agent:signal "sighup"
    agent:wait_for_output "start 1 reload"
  end)

  it("reloads when a module is saved, or a missing one appears", function()
    folder:write("lib/name.lua", 'return "first"')
    local agent = start(common.voter_with [[
      local name = require "lib.name"
      function on_start() print(name) end]])
    folder:save("lib/name.lua", 'return require "later"')
    agent:wait_for_log("reload failed", "later")
    folder:write("later.lua", 'return "second"')
    agent:wait_for_output "second"
  end)

  for fault, case in pairs {
    ["has a syntax error"] = { "\nfunction choose( end", "agent.lua:2:" },
    ["raises"] = { version(9, 'caucus.spawn(on_start, "unasked") error "typo"'), "typo" },
    ["is empty"] = { "", "no handler" },
    ["is deleted"] = { nil, "agent.lua" },
  } do
    it("keeps the old version while the new one " .. fault, function()
      local agent = start(version(1))
      if case[1] then agent:save(case[1]) else folder:remove "agent.lua" end
      agent:wait_for_log("error", case[2])
      common.hold_election(service, agent)
      assert.are.same({ "start 1 start" }, agent:output "st")
      agent:save(version(2))
      agent:wait_for_output "start 2 reload"
    end)
  end

  it("does not take up a half-written file that lacks a handler", function()
    local agent = start(version(1))
    folder:write("agent.lua", 'function on_start() print "start half" end')
    agent:wait_for_log "in case it is half written"
    folder:write("agent.lua", version(2))
    agent:wait_for_output "start 2"
    assert.are.same({}, agent:output "half")
  end)

  it("lets a handler go if it stays gone", function()
    local agent = start(version(1))
    agent:save(version(2, "on_vote = nil"))
    agent:wait_for_output "start 2"
    common.hold_election(service, agent)
    assert.are.same({}, agent:output "vote")
  end)

  it("finishes calls, and what they spawned, on the old version", function()
    local agent = start(version(1, [[
      local function linger() repeat caucus.sleep(0.01) until caucus.store.get "go" end
      function choose(_, custom)
        if custom.slow then print "choosing" linger() end
        return { selected_option = "agent-a", version = 1 }
      end
      function on_result()
        caucus.spawn(function() linger() print "spawned by 1" end)
        print "working"
        linger()
        print "finished by 1"
      end]]))
    local decided = service:open_election { peers = { agent.id } }
    local slow = service:open_election { peers = { agent.id }, custom = { slow = true } }
    agent:wait_for_output "choosing"
    agent:wait_for_output "working"

    agent:save(version(2, 'function on_start() caucus.store.set("go", true) end'))

    assert.are.equal(1, slow:wait_for_vote(agent.id).version)
    agent:wait_for_output "spawned by 1"
    agent:wait_for_output "finished by 1"
    agent:wait_for_output("result " .. slow.id)
    assert.are.same({}, agent:output(decided.id, "result"))
  end)

  it("ends the old version's timers, and what its on_start left running", function()
    local agent = start(version(1, [[
      local function chatter() while true do print "old" caucus.sleep(0.005) end end
      caucus.every(0.005, function() print "old timer" end)
      function on_start() caucus.spawn(chatter) chatter() end]]))
    agent:wait_for_output "old timer"
    agent:save(version(2, 'caucus.after(0.1, function() print "later" end)'))
    agent:wait_for_output "later"
    assert.matches("start 2 reload\nlater\n$", agent.stdout)
  end)
end)
