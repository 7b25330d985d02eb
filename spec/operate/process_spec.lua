-- What the process tells a terminal, a log collector, systemd and a shell.
local support = require "spec.support"
local uv = require "luv"

local NOISY = [[
local caucus = require "caucus"
function on_start()
  caucus.log.warn("two\nlines \27[31m\255")
  error "broken"
end]]

describe("the log", function()
  it("is one JSON object a line, with --log-format json", function()
    local agent = support.start_agent(NOISY, { args = { "--log-format", "json" } })
    agent:wait_for_log "broken"
    local records = {}
    for _, line in ipairs(agent:log()) do
      local record = support.json.decode(line)
      assert.matches("^%d+%-%d+%-%d+T[%d:]+%.%d%d%dZ$", record.time)
      records[record.level] = record
    end
    assert.are.equal("agent-a", records.warn.agent)
    assert.matches("^two\nlines \27%[31m\u{FFFD}$", records.warn.message)
    assert.matches("agent.lua:4", records.error.traceback)
  end)

  it("is plain text in a pipe, where a message stays on its line", function()
    local agent = support.start_agent(NOISY)
    assert.matches("Z warn  %[agent%-a%] two.+lines", agent:wait_for_log "two")
    assert.is_nil(agent.stderr:find "[\27\255]")
  end)

  local function on_a_terminal(env)
    local folder = support.folder { ["agent.lua"] = NOISY }
    local terminal = support.spawn_program({ "script", "-qc",
      "exec setpriv --pdeathsig KILL \"$CAUCUS\" agent.lua --id a --throwaway-state", "/dev/null" },
      { cwd = folder:path(), env = support.merge({ CAUCUS = support.binary }, env), stdin = true })
    local line = terminal:wait_for_output "two"
    terminal:write "\3"
    terminal:wait()
    return line
  end

  it("has colour on a terminal, though not from a message", function()
    local line = on_a_terminal { TERM = "xterm" }
    assert.matches("\27[33mwarn \27[0m", line, 1, true)
    assert.is_nil(line:find("\27[31m", 1, true))
  end)

  it("has none with NO_COLOR, or on a dumb terminal", function()
    assert.is_nil(on_a_terminal({ TERM = "xterm", NO_COLOR = "1" }):find "\27")
    assert.is_nil(on_a_terminal({ TERM = "dumb" }):find "\27")
  end)
end)

describe("under systemd #threads", function()
  local SCRIPT = "function on_start() end"

  local function manager()
    local path = support.folder():path "notify"
    local listener = support.spawn_program { "socat", "-u", "UNIX-RECV:" .. path, "STDOUT" }
    support.eventually(function() return uv.fs_stat(path) end, "the socket")
    return path, function(pattern)
      support.eventually(function() return listener.stdout:find(pattern) end, pattern)
    end
  end

  it("reports readiness, a reload and the stop, in order", function()
    local path, await = manager()
    local agent = support.start_agent(SCRIPT,
      { env = { NOTIFY_SOCKET = path }, args = { "--threads", "2" } })
    await "^READY=1$"
    agent:signal "sighup"
    await "^READY=1RELOADING=1\nMONOTONIC_USEC=%d+READY=1$"
    agent:wait_for_log "version 2"
    assert.are.equal(0, agent:stop())
    await "%dREADY=1STOPPING=1$"
  end)

  it("is ready again after a reload that fails", function()
    local path, await = manager()
    local agent = support.start_agent(SCRIPT, { env = { NOTIFY_SOCKET = path } })
    await "^READY=1$"
    agent:save "function ("
    agent:signal "sighup"
    await "%dREADY=1$"
    agent:wait_for_log "reload failed"
  end)
end)

describe("the man page", function()
  it("has every command and flag of --help, and draws no warning", function()
    local man = support.spawn_program({ "groff", "-man", "-ww", "-Tascii", "-P-cbou" },
      { stdin = support.run({ "manual" }).stdout })
    assert.are.equal(0, man:wait())
    assert.are.equal("", man.stderr)
    local help = support.run({ "--help" }).stdout
    for command in help:gmatch "\n  (%l+ ?%l*)" do
      help = help .. support.run({ "--help", command:match "(%l+) ?(%l*)" }).stdout
    end
    assert.matches("\n  %-%-fleet", help)
    for word in help:gmatch "\n  (%S+)" do
      assert.matches(word, man.stdout, 1, true)
    end
  end)
end)

describe("completion in bash", function()
  local function offers(line)
    return support.output_of({ "bash", "-c", [=[
      source <("$0" completion)
      COMP_WORDS=(caucus $1); [[ $1 == *' ' ]] && COMP_WORDS+=('')
      COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _caucus; echo -n "${COMPREPLY[*]}"]=],
      support.binary, line })
  end

  it("offers commands, then that command's flags, then their choices", function()
    assert.are.equal("manual", offers "man")
    assert.are.equal("list", offers "task l")
    assert.are.equal("--fleet", offers "agent.lua --fl")
    assert.are.equal("", offers "check --fl")
    assert.are.equal("text json", offers "run --log-format ")
  end)

  it("leaves file names to the shell, and offers no secret", function()
    assert.are.equal("", offers "run ")
    assert.are.equal("", offers "run --voting-t")
  end)
end)
