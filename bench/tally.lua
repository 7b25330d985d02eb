-- Times a count of random full rankings, through `caucus tally` and through `voting.tally`.
--
-- Usage: lua5.4 bench/tally.lua [CAUCUS [RULE [BALLOTS [OPTIONS]]]]
local uv = require "luv"

local caucus, rule = arg[1] or "build/caucus", arg[2] or "schulze"
local ballots, options = tonumber(arg[3] or 300000), tonumber(arg[4] or 20)
local RUNS = 3

-- Both ways count the same ballots, which this makes.
local GENERATOR = ([[
  math.randomseed(5)
  local order = {}
  for i = 1, %d do order[i] = tostring(i) end
  return function()
    for i = #order, 2, -1 do
      local j = math.random(i)
      order[i], order[j] = order[j], order[i]
    end
    return { table.unpack(order) }
  end
]]):format(options)

local AGENT = ([[
  local caucus, voting = require "caucus", require "voting"
  local next_ballot = (function() %s end)()
  function on_start()
    local ballots, longest, last = {}, 0, 0
    for i = 1, %d do ballots[i] = next_ballot() end
    collectgarbage()
    caucus.every(0.001, function()
      longest, last = math.max(longest, caucus.now() - last), caucus.now()
    end)
    for _ = 1, %d do
      local start = caucus.now()
      longest, last = 0, start
      local winners = table.concat(voting.tally(%q, ballots).winners, ",")
      print(("voting.tally  %%.3f s  winners %%s  longest gap in a 1 ms timer %%.0f ms"):format(
        caucus.now() - start, winners, longest * 1000))
    end
    os.exit(0)
  end
]]):format(GENERATOR, ballots, RUNS, rule)

---@param text string
---@return string path
local function temporary(text)
  local path = os.tmpname()
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(text))
  return path
end

local next_ballot, lines = assert(load(GENERATOR))(), {}
for i = 1, ballots do
  lines[i] = "1: " .. table.concat(next_ballot(), ",") .. "\n"
end
local file, script = temporary(table.concat(lines)), temporary(AGENT)

print(("%s, %d ballots, %d options"):format(rule, ballots, options))
for _ = 1, RUNS do
  local start = uv.hrtime()
  local command = ("%q tally %q --rule %q --json"):format(caucus, file, rule)
  local count <close> = assert(io.popen(command))
  local winners = assert(count:read "a":match '"winners":%[(.-)%]'):gsub('"', "")
  print(("caucus tally  %.3f s  winners %s"):format((uv.hrtime() - start) / 1e9, winners))
end
io.stdout:flush()
-- The limits are raised for making the ballots.
local ok = os.execute(("%q run %q --id bench --throwaway-state --trusted --log-level warn %s")
  :format(caucus, script, "--cpu-limit 60 --memory-limit 4096"))
os.remove(file)
os.remove(script)
os.exit(ok == true)
