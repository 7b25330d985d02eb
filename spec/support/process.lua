-- A child process with a clean environment. It is killed when the test ends.
--
-- Fields: pid; stdout and stderr, so far; once it has ended, status (128 + N after signal N).
local uv = require "luv"
local cleanup = require "spec.support.cleanup"
local loop = require "spec.support.loop"

local Process = {}
Process.__index = Process

local process = { methods = Process }

local function environment(variables)
  local merged = { PATH = os.getenv "PATH" .. ":/usr/sbin" }
  for name, value in pairs(variables or {}) do
    merged[name] = value
  end
  local list = {}
  for name, value in pairs(merged) do
    if value then table.insert(list, name .. "=" .. value) end
  end
  return list
end

local function capture(self, name, pipe)
  self[name] = ""
  self.open_pipes = self.open_pipes + 1
  pipe:read_start(function(_, data)
    if data then
      self[name] = self[name] .. data
    else
      self.open_pipes = self.open_pipes - 1
      loop.close(pipe)
    end
  end)
end

-- Options: env, cwd, and stdin: text to send, or true to keep it open for `write`.
function process.spawn(command, options)
  options = options or {}
  local self = setmetatable({ name = command[1], open_pipes = 0 }, Process)
  local stdin, stdout, stderr =
    loop.own(uv.new_pipe()), loop.own(uv.new_pipe()), loop.own(uv.new_pipe())
  -- setpriv ties the child's life to ours, in case the specs themselves are killed.
  local handle, pid = assert(uv.spawn("setpriv", {
    args = { "--pdeathsig", "KILL", table.unpack(command) },
    env = environment(options.env),
    cwd = options.cwd,
    stdio = { stdin, stdout, stderr },
  }, function(code, signal) self.status = signal ~= 0 and 128 + signal or code end))
  self.handle, self.pid, self.stdin = loop.own(handle), pid, stdin
  capture(self, "stdout", stdout)
  capture(self, "stderr", stderr)
  if type(options.stdin) == "string" then self:write(options.stdin) end
  if options.stdin ~= true then self:close_stdin() end
  cleanup.defer(function() self:kill() end)
  return self
end

-- Runs a tool that must succeed, and returns its output.
function process.output_of(command, options)
  local tool = process.spawn(command, options)
  assert(tool:wait() == 0, table.concat(command, " ") .. " failed: " .. tool.stderr)
  return tool.stdout
end

function Process:write(text)
  self.stdin:write(text)
end

function Process:close_stdin()
  self.stdin:shutdown()
end

-- `name` is such as "sighup".
function Process:signal(name)
  if not self.status then self.handle:kill(name) end
end

function Process:has_ended()
  return self.status ~= nil and self.open_pipes == 0
end

-- Returns the exit status, once all the output is in.
function Process:wait(seconds)
  loop.eventually(function() return self:has_ended() end, self.name .. " to exit", seconds)
  return self.status
end

function Process:stop()
  self:signal "sigterm"
  self:thaw()
  return self:wait()
end

function Process:kill()
  if self.status then return end
  self:signal "sigkill"
  loop.eventually(function() return self.status end, self.name .. " to die")
end

local function status_field(self, name)
  local file <close> = assert(io.open("/proc/" .. self.pid .. "/status"))
  return file:read("a"):match(name .. ":%s*(%w+)")
end

-- Its sockets stay open, and fall silent.
function Process:freeze()
  self.frozen = true
  self:signal "sigstop"
  loop.eventually(function() return status_field(self, "State") == "T" end, "a freeze")
end

-- A needless SIGCONT can cancel the stop that LeakSanitizer waits for at exit, and so hang it.
function Process:thaw()
  if self.frozen then self:signal "sigcont" end
  self.frozen = false
end

function Process:resident_kib()
  return tonumber(status_field(self, "VmRSS"))
end

local function matching_lines(text, words)
  local lines = {}
  for line in text:gmatch "([^\n]*)\n" do
    local matches = true
    for _, word in ipairs(words) do
      matches = matches and line:find(word, 1, true)
    end
    if matches then table.insert(lines, line) end
  end
  return lines
end

-- The lines of stdout, and of stderr, that hold every given piece of plain text.
function Process:output(...)
  return matching_lines(self.stdout, { ... })
end

function Process:log(...)
  return matching_lines(self.stderr, { ... })
end

-- Like `eventually`, but gives up as soon as the process has ended.
function Process:wait_until(check, what, seconds)
  return loop.eventually(function()
    local value = check()
    if value or not self:has_ended() then return value end
    error(("%s exited with %d before %s:\n%s"):format(self.name, self.status, what, self.stderr), 0)
  end, what, seconds)
end

local function wait_for_line(self, stream, words)
  local searched = 0
  return self:wait_until(function()
    local fresh = self[stream]:sub(searched + 1)
    searched = searched + #(fresh:match "^.*\n" or "")
    return matching_lines(fresh, words)[1]
  end, ("'%s' on %s"):format(table.concat(words, "' and '"), stream))
end

-- These return the first such line, which may have been written already.
function Process:wait_for_output(...)
  return wait_for_line(self, "stdout", { ... })
end

function Process:wait_for_log(...)
  return wait_for_line(self, "stderr", { ... })
end

-- Returns all the lines of stdout, once there are `count` or more.
function Process:wait_for_lines(count)
  self:wait_until(function()
    return select(2, self.stdout:gsub("\n", "\n")) >= count
  end, count .. " lines of output")
  return self:output()
end

return process
