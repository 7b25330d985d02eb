-- What must happen when the current test ends, whether it passed or not.
local cleanup = {}

local actions, faults = {}, {}

-- Actions run last first. Each is told whether the test has failed, and fails it by raising.
function cleanup.defer(action)
  table.insert(actions, action)
end

-- Runs `start`. What that starts outlives the test, until the function that this returns is called.
function cleanup.hold(start)
  local outer = actions
  actions = {}
  local ok, problem = pcall(start)
  local held = actions
  actions = outer
  local function release()
    while #held > 0 do
      table.remove(held)(false)
    end
  end
  if not ok then
    release()
    error(problem, 0)
  end
  return release
end

-- Fails the test from a callback, where raising would not reach it.
function cleanup.fault(message)
  table.insert(faults, tostring(message))
end

function cleanup.raise_faults()
  if #faults == 0 then return end
  local message = table.concat(faults, "\n")
  faults = {}
  error(message, 0)
end

function cleanup.run(failed)
  local problems = {}
  local function attempt(action)
    local ok, problem = pcall(action, failed or #problems > 0)
    if not ok then table.insert(problems, tostring(problem)) end
  end
  attempt(cleanup.raise_faults)
  while #actions > 0 do
    attempt(table.remove(actions))
  end
  attempt(cleanup.raise_faults)
  if #problems > 0 then error(table.concat(problems, "\n"), 0) end
end

return cleanup
