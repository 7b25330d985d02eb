-- The real binary, as a process (see process.lua) with a home folder of its own.
--
-- When the test ends it is sent SIGTERM and must exit 0. A crash or a sanitizer's report, at any
-- time, fails the test; and a test that fails shows what the process wrote.
local uv = require "luv"
local cleanup = require "spec.support.cleanup"
local new_folder = require "spec.support.folder"
local process = require "spec.support.process"

local caucus = {
  binary = uv.fs_realpath(os.getenv "CAUCUS" or "build/caucus"),
  -- A wrapper under which nothing can be written to stdout.
  FULL_STDOUT = { "sh", "-c", 'exec "$@" > /dev/full', "sh" },
  -- Memory figures mean nothing then.
  sanitized = (os.getenv "CAUCUS_SANITIZE" or "") ~= "",
}

local INHERITED = { "ASAN_OPTIONS", "G_SLICE", "LSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS" }
local CRASHES = { [132] = "SIGILL", [134] = "SIGABRT", [135] = "SIGBUS", [139] = "SIGSEGV" }

local function merge(...)
  local merged = {}
  for i = 1, select("#", ...) do
    for key, value in pairs(select(i, ...) or {}) do
      merged[key] = value
    end
  end
  return merged
end
caucus.merge = merge

local function concatenate(first, second)
  return table.move(second, 1, #second, #first + 1, { table.unpack(first) })
end

local function transcript(self)
  return ("\n--- caucus %s\n--- stdout\n%s--- stderr\n%s"):format(
    table.concat(self.arguments, " "), self.stdout:sub(-2000), self.stderr:sub(-6000))
end

local function inspect(self, test_failed)
  local was_running = not self.status
  local stopped = not was_running or not test_failed and pcall(self.stop, self)
  if self.stderr:find "%u%a+Sanitizer" or self.stderr:find ":%d+:%d+: runtime error: " then
    error("a sanitizer found a fault:\n" .. self.stderr, 0)
  elseif CRASHES[self.status] then
    error("caucus died of " .. CRASHES[self.status] .. transcript(self), 0)
  elseif test_failed then
    io.stderr:write(transcript(self))
  elseif not stopped or was_running and self.status ~= 0 then
    error(("caucus did not stop cleanly (status %s)%s"):format(self.status, transcript(self)), 0)
  end
end

-- Options: those of process.spawn (false unsets a variable); folder, its home and working folder;
-- files, to write there; wrapper, a command to run it under.
function caucus.spawn(arguments, options)
  options = options or {}
  assert(caucus.binary, "build caucus first, or set CAUCUS to its path")
  local folder = options.folder or new_folder()
  for name, content in pairs(options.files or {}) do
    folder:write(name, content)
  end
  local env = { HOME = folder:path(), STATE_DIRECTORY = folder:path "state" }
  for _, name in ipairs(INHERITED) do
    env[name] = os.getenv(name)
  end
  local command = concatenate(options.wrapper or {}, { caucus.binary, table.unpack(arguments) })
  local self = process.spawn(command, {
    env = merge(env, options.env),
    cwd = options.cwd or folder:path(),
    stdin = options.stdin,
  })
  self.name, self.arguments, self.folder = "caucus", arguments, folder
  cleanup.defer(function(test_failed) inspect(self, test_failed) end)
  return self
end

-- Runs to the end. Read status, stdout and stderr from what it returns.
function caucus.run(arguments, options)
  local self = caucus.spawn(arguments, options)
  self:wait()
  return self
end

local Agent = setmetatable({}, process.methods)
Agent.__index = Agent

-- Runs `source` as an agent; with nil, whatever the script's file already holds.
-- Options: those of spawn; id ("agent-a"); script ("agent.lua"); args, more arguments;
-- ready, a function of the agent that waits until it is.
function caucus.start_agent(source, options)
  options = merge({ id = "agent-a", script = "agent.lua", args = {} }, options)
  options.folder = options.folder or new_folder()
  options.env = merge({ SUBJECT_ID = options.id }, options.env)
  if source then options.folder:write(options.script, source) end
  local self = caucus.spawn({ options.script, table.unpack(options.args) }, options)
  self.id, self.options = options.id, options
  setmetatable(self, Agent)
  if options.ready then options.ready(self) end
  return self
end

function Agent:save(source)
  self.folder:save(self.options.script, source)
end

-- Kills the process if it still runs. Returns a new one, with the same script and state.
function Agent:restart(changes)
  self:kill()
  return caucus.start_agent(nil, merge(self.options, { files = {} }, changes))
end

return caucus
