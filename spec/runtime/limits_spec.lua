local script = require "spec.runtime.script"
local support = require "spec.support"

local HELPERS = [[
  local function spin() while true do end end
  local function closing(action) return setmetatable({}, { __close = action }) end
  local function claiming(length) return setmetatable({},
    { __len = function() return length end }) end
]]

-- The code must be stopped, and then the agent must go on working.
local function is_stopped(code, flag, limits)
  script.run(HELPERS .. ([[
    fails(%q, "limit", caucus.spawn(function() %s end):wait())
    same("ab", caucus.spawn(function() caucus.sleep(0) return ("a b"):gsub(" ", "") end):wait())
  ]]):format(flag, code), { args = limits })
end

describe("the CPU limit stops", function()
  for _, case in ipairs {
    { "a loop", "spin()" },
    { "endless tail calls", "local function again() return again() end again()" },
    { "a loop in pcall", "while true do pcall(spin) end" },
    { "a loop in xpcall and its handler", "while true do xpcall(spin, spin) end" },
    { "a loop in a message handler", "while true do xpcall(error, spin) end" },
    { "a loop in a coroutine", "while true do coroutine.resume(coroutine.create(spin)) end" },
    { "a loop in nested wraps",
      "while true do pcall(coroutine.wrap(function() coroutine.wrap(spin)() end)) end" },
    { "a loop that yields",
      "for _ in coroutine.wrap(function() while true do coroutine.yield(1) end end) do end" },
    { "a loop in a sort callback", "while true do pcall(table.sort, { 1, 2, 3 }, spin) end" },
    { "a loop of pcalls in a sort callback",
      "table.sort({ 1, 2 }, function() while true do pcall(spin) end end)" },
    { "a loop in a gsub callback", "while true do xpcall(string.gsub, spin, 'a', 'a', spin) end" },
    { "a coroutine in a gsub callback",
      "string.gsub('a', 'a', function() pcall(coroutine.wrap(spin)) spin() end)" },
    { "a loop in __close", "local _ <close> = closing(spin)" },
    { "a loop in __close after a loop",
      "pcall(function() local _ <close> = closing(spin) spin() end)" },
    { "a loop in __close after one in a sort",
      "pcall(function() local _ <close> = closing(spin) table.sort({ 1, 2 }, spin) end)" },
    { "a loop in coroutine.close", [[
      local thread = coroutine.create(function()
        local _ <close> = closing(spin)
        local _ <close> = closing(spin)
        coroutine.yield()
      end)
      coroutine.resume(thread)
      coroutine.close(thread)]] },
    { "a loop in __tostring", "print(setmetatable({}, { __tostring = spin }))" },
    { "a loop in the reader of load", "while true do load(spin) end" },
    { "a text that is slow to compile", "load('return a' .. (' and a'):rep(1e6))" },
    { "an exponential pattern",
      "string.find(('a'):rep(60), ('a?'):rep(60) .. ('a'):rep(60) .. 'b')" },
    { "a pattern that repeats its captures",
      "string.find(('a'):rep(5000), '(.*)(.*)(.*)%1%2%3b')" },
    { "a huge table.move", "table.move({}, 1, 1 << 50, 2)" },
    { "table.insert with a false length", "table.insert(claiming(1 << 50), 1, 0)" },
    { "table.remove with a false length", "table.remove(claiming(1 << 50), 1)" },
    { "a sort that calls only C",
      "table.sort(setmetatable({}, { __len = function() return 1 << 30 end, "
      .. "__index = rawlen, __newindex = rawlen }))" },
    { "a concat that calls only C", "table.concat(setmetatable({}, { __index = table.concat, "
      .. "__len = rawlen }), '', 1, 1 << 50)" },
  } do
    it(case[1], function() is_stopped(case[2], "--cpu-limit", { "--cpu-limit=0.05" }) end)
  end

  it("a loop in the __tostring or __close of a call that has failed", function()
    script.run(HELPERS .. [[
      same("script", select(3, caucus.spawn(error, setmetatable({}, { __tostring = spin })):wait()))
      fails("typo", "script",
        caucus.spawn(function() local _ <close> = closing(spin) error "typo" end):wait())
    ]], { args = { "--cpu-limit=0.05" } })
  end)

  it("a loop at the top level, in Lua or in C, and names the line", function()
    for _, loop in ipairs {
      "while true do pcall(function() while true do end end) end",
      "table.move({}, 1, 1 << 50, 2)",
    } do
      local run = support.run({ "agent.lua", "--id=a", "--cpu-limit=0.05" },
        { files = { ["agent.lua"] = "\n" .. loop } })
      assert.are_not.equal(0, run.status)
      assert.is_truthy(run:log("agent.lua:2:", "--cpu-limit")[1])
    end
  end)

  it("nothing that waits now and then", function()
    script.run([[
      for _ = 1, 30 do
        local deadline = os.clock() + 0.01
        repeat until os.clock() > deadline
        caucus.sleep(0)
      end
    ]], { args = { "--cpu-limit=0.15" } })
  end)
end)

describe("an agent that spins", function()
  it("lets other agents run meanwhile", function()
    local agent = support.start_agent([[
      local caucus = require "caucus"
      function on_start()
        if caucus.id == "busy" then print "spinning" while true do end end
        while true do caucus.sleep(0.01) print "alive" end
      end
    ]], { args = { "--id=busy", "--id=calm", "--cpu-limit=1000", "--grace=0" } })
    agent:wait_until(function()
      return agent.stdout:find "spinning\n.*alive\nalive\nalive"
    end, "the other agent")
  end)
end)

describe("the memory limit stops", function()
  for _, case in ipairs {
    { "a growing table", "local all = {} while true do all[#all + 1] = {} end" },
    { "a doubling string", "local text = 'x' while true do text = text .. text end" },
    { "a bomb in pcall", "local all = {} while true do pcall(function() all = { all } end) end" },
    { "a bomb in a coroutine",
      "coroutine.wrap(function() local all while true do all = { all } end end)()" },
    { "a huge string.rep", "string.rep('x', 1 << 30)" },
    { "a huge string.rep in pcall", "while true do pcall(string.rep, 'x', 1 << 30) end" },
    { "a huge string.pack", "string.pack('c1000000000', '')" },
    { "a gsub that multiplies", "string.gsub(('x'):rep(1e5), '.', ('y'):rep(1e5))" },
    { "decoded JSON that piles up",
      "local all = {} while true do all = { all, json.decode '[[], {}]' } end" },
  } do
    it(case[1], function()
      is_stopped(case[2], "--memory-limit", { "--memory-limit=8", "--cpu-limit=20" })
    end)
  end

  it("a bomb of spawned functions, and spares the agent's other calls", function()
    local agent = support.start_agent([[
      local caucus = require "caucus"
      local runs = 0
      local function bomb() runs = runs + 1 caucus.spawn(bomb) caucus.spawn(bomb) end
      caucus.after(0, bomb)
      function on_start()
        repeat local before = runs caucus.sleep(0.05) until runs == before and runs > 0
        print "it has ended"
      end
    ]], { args = { "--memory-limit=4" } })
    agent:wait_for_log "--memory-limit"
    agent:wait_for_output "it has ended"
  end)

  it("a bomb in a global, and gives the agent a fresh start", function()
    local agent = support.start_agent([[
      local store = require("caucus").store
      function on_start()
        if store.get "burst" then return print("fresh", hoard) end
        store.set("burst", true)
        while true do hoard = { hoard } end
      end
    ]], { args = { "--memory-limit=8", "--cpu-limit=20" } })
    agent:wait_for_log "--memory-limit"
    agent:wait_for_output "fresh\tnil"
  end)

  it("nothing that only makes garbage, even close to the limit", function()
    script.run([[
      local kept = {}
      for i = 1, 110 do kept[i] = ("x"):rep(1e5) end
      for i = 1, 200 do assert(kept[1] ~= ("y"):rep(i * 7919 % 1000 * 1000)) end
    ]], { args = { "--memory-limit=16", "--cpu-limit=20" } })
  end)
end)

describe("the time limit", function()
  it("stops a call that waits for ever, and closes its variables", function()
    local agent = support.start_agent(HELPERS .. [[
      local caucus = require "caucus"
      caucus.after(0, function()
        local _ <close> = closing(function() print "closed" end)
        while true do pcall(caucus.sleep, 0.01) end
      end)
      function on_start() end
    ]], { args = { "--time-limit=0.1" } })
    agent:wait_for_log "--time-limit"
    agent:wait_for_output "closed"
  end)
end)

describe("the host survives", function()
  it("recursion without end, in Lua and through C", function()
    script.run([[
      local function deeper() return 1 + deeper() end
      raises("stack overflow", deeper)
      local function through_gsub() return (string.gsub("a", "a", through_gsub)) end
      raises("stack overflow", through_gsub)
      local function through_wrap() return coroutine.wrap(through_wrap)() end
      raises("stack overflow", through_wrap)
    ]], { args = { "--cpu-limit=20" } })
  end)

  it("a long chain of coroutines that close one another", function()
    script.run(HELPERS .. [[
      local last = coroutine.create(print)
      for _ = 1, 50000 do
        local previous = last
        last = coroutine.create(function()
          local _ <close> = closing(function() assert(coroutine.close(previous)) end)
          coroutine.yield()
        end)
        coroutine.resume(last)
      end
      assert(select(2, coroutine.close(last)):find "nested too deeply")
    ]], { args = { "--cpu-limit=20" } })
  end)

  it("huge counts that need no work", function()
    script.run(HELPERS .. [[
      same("", string.rep("", 1 << 50))
      raises("too many results", table.unpack, claiming(1 << 50))
      raises("invalid value", table.concat, claiming(1 << 50))
      raises("out of bounds", utf8.codepoint, "a", 1, 1 << 50)
      same(nil, utf8.offset("a", 1 << 50))
    ]])
  end)
end)
