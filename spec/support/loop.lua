-- Specs are straight-line code. The event loop, and so every stand-in, runs only while one waits.
local uv = require "luv"
local cleanup = require "spec.support.cleanup"

local loop = {}

-- Generous, because it only decides how long a failing spec takes.
local PATIENCE_SECONDS = 30

local tick = uv.new_timer()

-- Writing to a peer that has just been killed must not end the specs.
local broken_pipe = uv.new_signal()
broken_pipe:start("sigpipe", function() end)

-- Seconds on a clock that never steps.
function loop.now()
  return uv.hrtime() / 1e9
end

-- Wraps a libuv callback, so that an error in it fails the test and not the process.
function loop.guard(callback)
  return function(...)
    local ok, problem = xpcall(callback, debug.traceback, ...)
    if not ok then cleanup.fault(problem) end
  end
end

function loop.close(handle)
  if not handle:is_closing() then handle:close() end
end

-- Returns `handle`, which is closed when the test ends.
function loop.own(handle)
  cleanup.defer(function()
    loop.close(handle)
    uv.run "nowait"
  end)
  return handle
end

function loop.after(seconds, callback)
  local timer = loop.own(uv.new_timer())
  uv.update_time()
  timer:start(math.ceil(seconds * 1000), 0, loop.guard(callback))
end

-- Waits until `check` returns a true value, and returns that. `what` names it for the failure.
function loop.eventually(check, what, seconds)
  local deadline = loop.now() + (seconds or PATIENCE_SECONDS)
  while true do
    cleanup.raise_faults()
    local value = check()
    if value then return value end
    if loop.now() > deadline then
      local place = debug.traceback():match "[^%s<]+_spec%.lua:%d+" or "clean-up"
      error(("%s: gave up waiting for %s"):format(place, what or "a condition"), 0)
    end
    tick:start(10, 10, function() end)
    uv.run "once"
  end
end

-- Lets time pass. Only for when time itself is the input, such as a pause in the middle of a save.
function loop.pause(seconds)
  local over = false
  loop.after(seconds, function() over = true end)
  loop.eventually(function() return over end, "a pause", seconds + PATIENCE_SECONDS)
end

return loop
