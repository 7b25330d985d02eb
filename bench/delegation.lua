-- Round trips over RabbitMQ for each CPU second of the caller and the callee: Caucus against
-- aio-pika. It starts a broker of its own, whose CPU is not counted.
--
--   lua5.4 bench/delegation.lua    (from the project's root; CAUCUS may name the binary)
local cleanup = require "spec.support.cleanup"
local support = require "spec.support"

local SECONDS = 4

local CALLEE = [[
  require("caucus.delegation").serve { queue = "bench", concurrency = 64 }
  function on_task(payload) return { answer = payload.input } end]]

local CALLER = [[
  local caucus, delegation = require "caucus", require "caucus.delegation"
  local count = 0
  local function call_for_ever()
    while assert(delegation.call("bench", { input = "otters" })).answer == "otters" do
      count = count + 1
      if count % 100 == 0 then print(count) end
    end
  end
  function on_start()
    for _ = 1, tonumber(caucus.settings.at_once) do caucus.spawn(call_for_ever) end
  end]]

---@alias bench.Start fun(url: string, at_once: integer): table, table

---@type bench.Start
local function start_caucus(url, at_once)
  local env = { AMQP_URL = url }
  local callee = support.start_agent(CALLEE, { env = env })
  callee:wait_for_log "taking tasks"
  return callee,
    support.start_agent(CALLER, { env = env, args = { "--set", "at_once=" .. at_once } })
end

---@type bench.Start
local function start_python(url, at_once)
  local callee = support.spawn_program { "/usr/bin/python3", "bench/delegation_peer.py", url }
  callee:wait_for_output "taking tasks"
  return callee,
    support.spawn_program { "/usr/bin/python3", "bench/delegation_peer.py", url, at_once }
end

---@param process table
---@return number seconds Of all its threads.
local function cpu_of(process)
  local file <close> = assert(io.open("/proc/" .. process.pid .. "/stat"))
  local user, system = file:read("a"):match("%) " .. ("%S+ "):rep(11) .. "(%d+) (%d+)")
  return (user + system) / 100
end

---@param name string
---@param start bench.Start
---@param url string
---@param at_once integer
---@return number per_cpu_second
local function measure(name, start, url, at_once)
  local callee, caller = start(url, at_once)
  local function sample()
    local lines = caller:wait_for_lines(#caller:output() + 1)
    return tonumber(lines[#lines]), cpu_of(caller) + cpu_of(callee), support.now()
  end
  local first_count, first_cpu, began = sample()
  support.pause(SECONDS)
  local count, cpu, ended = sample()
  caller:stop()
  support.pause(0.5) -- for the callee to empty the queue
  cleanup.run(false)
  local rate = (count - first_count) / (cpu - first_cpu)
  print(("%-8s %2d at once: %6.0f round trips a CPU second, %6.0f a second"):format(
    name, at_once, rate, (count - first_count) / (ended - began)))
  return rate
end

local rabbit = support.rabbitmq()
local ok, problem = pcall(function()
  for _, at_once in ipairs { 1, 32 } do
    local ours = measure("Caucus", start_caucus, rabbit.url, at_once)
    print(("%.1f times"):format(ours / measure("aio-pika", start_python, rabbit.url, at_once)))
  end
end)
cleanup.run(not ok)
rabbit:close()
assert(ok, problem)
os.exit(0)
