local script = require "spec.runtime.script"
local support = require "spec.support"

local function allowing(options)
  return support.merge({ args =
    { "--allow-run=sh", "--allow-run=cat", "--allow-run=printf", "--grace=0" } }, options)
end

local function is_running(pid)
  local file <close> = io.open("/proc/" .. pid .. "/stat")
  local status = file and file:read "a"
  return status and not status:find "%) Z"
end

describe("caucus.run", function()
  it("passes arguments and input as they are, and reports how the program ended", function()
    script.run([[
      same({ ok = true, status = 0, stdout = "$HOME; *|7|", stderr = "" },
        caucus.run { "printf", "%s|", "$HOME; *", 7 })
      same({ ok = false, status = 3, stdout = "", stderr = "no\n" },
        caucus.run { "sh", "-c", "echo no >&2; exit 3" })
      same({ ok = false, signal = 13, stdout = "", stderr = "" },
        caucus.run { "sh", "-c", "kill -PIPE $$" })
      local input = ("\0\255line\n"):rep(5e5)
      assert(caucus.run({ "cat" }, { stdin = input }).stdout == input)
      same("", caucus.run({ "cat" }).stdout)
      same(caucus.folder .. "\n", caucus.run({ "sh", "-c", "pwd" }, { cwd = "agent" }).stdout)
    ]], allowing())
  end)

  it("runs only what --allow-run names", function()
    local folder =
      support.folder { ["agent/sh"] = "#!/bin/sh\n", ["agent/job"] = "#!/bin/sh\necho job" }
    support.output_of { "chmod", "+x", folder:path "agent/sh", folder:path "agent/job" }
    script.run([[
      raises("--allow-run true", caucus.run, { "true" })
      raises("--allow-run agent/sh", caucus.run, { "agent/sh" })
      same("job\n", caucus.run({ caucus.folder .. "/job" }).stdout)
      same("job\n", caucus.run({ "agent/job" }, { cwd = "agent", env = { PATH = "." } }).stdout)
      fails("no such program", "not_found", caucus.run { "no-such-program" })
      fails("no folder absent", "not_found", caucus.run({ "sh" }, { cwd = "absent" }))
    ]], { folder = folder,
      args = { "--allow-run=sh", "--allow-run=./agent/job", "--allow-run=no-such-program" } })
  end)

  it("raises for a mistake", function()
    script.run([[
      raises("there is no shell", caucus.run, "cat file")
      raises("empty", caucus.run, {})
      raises("no named key", caucus.run, { "cat", timeout = 1 })
      raises("NUL", caucus.run, { "cat", "a\0b" })
      raises("did you mean 'stdin'", caucus.run, { "cat" }, { stdn = "" })
      raises("name of a variable", caucus.run, { "cat" }, { env = { ["A=B"] = "" } })
    ]], allowing())
  end)

  it("gives the program none of the host's secrets or descriptors", function()
    script.run([[
      assert(caucus.store.set("key", 1))
      same("|kept|added\n", caucus.run({ "sh", "-c", 'echo "$VOTING_TOKEN|$KEPT|$ADDED"' },
        { env = { ADDED = "added" } }).stdout)
      same("1\nnew\n", caucus.run({ "sh", "-c", "grep -zc ^KEPT= /proc/$$/environ; echo $KEPT" },
        { env = { KEPT = "new" } }).stdout)
      same("0\n1\n2\n", caucus.run({ "sh", "-c", "ls /proc/$$/fd; true" }).stdout)
    ]], allowing { env = { VOTING_TOKEN = "secret-token", KEPT = "kept" } })
  end)

  it("bounds output and time", function()
    script.run([[
      same("12345", caucus.run({ "printf", "12345" }, { max_output = 5 }).stdout)
      fails("5 bytes to stdout", "too_large",
        caucus.run({ "printf", "123456" }, { max_output = 5 }))
      fails("to stderr", "too_large", caucus.run { "sh", "-c", "yes >&2" })
      fails("timed out", "timeout", caucus.run({ "sh", "-c", "sleep 100" }, { timeout = 0.05 }))
    ]], allowing())
  end)

  it("counts the output of running programs against the memory limit", function()
    script.run([[
      local function write(after)
        return caucus.run { "sh", "-c", "yes | head -c 3000000" .. after }
      end
      local futures = {}
      for i = 1, 6 do futures[i] = caucus.spawn(write, "; sleep 100") end
      fails("--memory-limit", "overloaded", select(2, caucus.wait_any(futures)))
      for _, future in ipairs(futures) do future:cancel() end
      for _ = 1, 10 do same(3000000, #assert(write "").stdout) end
    ]], { args = { "--allow-run=sh", "--memory-limit=16" } })
  end)

  it("runs many at once, and leaves no zombie or descriptor", function()
    local agent = script.run([[
      local function count() return caucus.run({ "sh", "-c",
        "ls /proc/$PPID/fd | wc -l" }).stdout + 0 end
      local before, futures = count(), {}
      for i = 1, 80 do
        futures[i] = caucus.spawn(caucus.run, { "printf", i },
          { timeout = i % 4 == 0 and 0 or nil })
      end
      for i, future in ipairs(futures) do
        local result, _, code = future:wait()
        assert(result and result.stdout == tostring(i) or i % 4 == 0 and code == "timeout")
      end
      assert(count() < before + 10)
    ]], allowing())
    support.eventually(function()
      local file <close> =
        assert(io.open(("/proc/%d/task/%d/children"):format(agent.pid, agent.pid)))
      return file:read "a" == ""
    end, "every child to be reaped")
  end)

  for _, case in ipairs {
    { "the program exits", function(agent) agent.folder:write("exit", "") end },
    { "the call is cancelled", function(agent) agent.folder:write("agent/cancel", "") end },
    { "the host stops", function(agent) assert.are.equal(0, agent:stop()) end },
    { "the host is killed", function(agent) agent:kill() end },
  } do
    it("ends the whole process group when " .. case[1], function()
      local agent = script.start([[
        local future = caucus.spawn(caucus.run,
          { "sh", "-c", "sleep 100 & echo $$ $! > pids; until [ -e exit ]; do sleep 0.02; done" })
        caucus.sleep(0)
        print "started"
        repeat caucus.sleep(0.01) until io.open "agent/cancel"
        future:cancel()
      ]], allowing())
      agent:wait_for_output "started"
      local pids = support.eventually(function()
        return (agent.folder:read "pids" or ""):match ".*\n"
      end, "the program")
      local parent, child = pids:match "(%d+) (%d+)"
      assert.is_true(is_running(parent) and is_running(child))
      case[2](agent)
      support.eventually(function()
        return not is_running(parent) and not is_running(child)
      end, "the group to end")
    end)
  end
end)
