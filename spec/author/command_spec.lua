-- What all commands have in common.
local support = require "spec.support"

local SCRIPT = { ["agent.lua"] = "function on_start() print 'started' end" }

describe("help", function()
  local function help(...)
    local run = support.run { ... }
    assert.are.same({ 0, "" }, { run.status, run.stderr })
    return run.stdout
  end

  it("lists the commands, however it is asked for", function()
    assert.matches("\n  elect ", help "--help")
    assert.not_matches("--fleet", help "--help", 1, true)
    assert.are.equal(help "--help", help "-h")
    assert.are.equal(help "--help", help "help")
  end)

  it("describes one command, wherever the flag is", function()
    assert.matches("^Usage: caucus elect", help("elect", "--help"))
    assert.are.equal(help("elect", "--help"), help("help", "elect"))
    assert.are.equal(help("elect", "--help"), help("--help", "elect"))
    assert.are.equal(help("run", "--help"), help("agent.lua", "--mistake", "-h"))
  end)

  it("lists a family of commands", function()
    assert.matches("\n  task wait ", help("task", "--help"))
    assert.not_matches("\n  elect ", help("task", "--help"))
    local run = support.run { "task" }
    assert.are.same({ 2, help("task", "--help") }, { run.status, run.stderr })
  end)

  it("gives each command's own log level", function()
    assert.matches("error %(warn%)", help("elect", "--help"))
    assert.matches("error %(info%)", help("run", "--help"))
  end)
end)

describe("a command line", function()
  it("is told the command that it nearly names", function()
    for slip, meant in pairs { elct = "elect", rnu = "run", tsak = "task", esrve = "serve" } do
      local run = support.run { slip, "agent.lua" }
      assert.are.equal(2, run.status)
      assert.matches(("no command or script '%s'; did you mean %s?"):format(slip, meant),
        run.stderr, 1, true)
    end
    assert.not_matches("did you mean", support.run({ "nur" }).stderr)
  end)

  it("is told the flag that it has two letters of swapped", function()
    assert.matches("did you mean --rule?", support.run({ "elect", "--rlue=x" }).stderr, 1, true)
  end)

  it("has no flags after --", function()
    for _, name in ipairs { "--version", "--help" } do
      local run = support.run({ "check", "--", name }, { files = { [name] = SCRIPT["agent.lua"] } })
      assert.are.equal(name .. ": on_start\n", run.stdout)
    end
  end)

  it("fails if the version cannot be written", function()
    assert.are.equal(1, support.run({ "--version" }, { wrapper = support.FULL_STDOUT }).status)
  end)
end)

describe("caucus run", function()
  it("logs its start and its stop", function()
    local run = support.spawn({ "agent.lua", "--id=a", "--id=b", "--grace=3" }, { files = SCRIPT })
    run:wait_for_lines(2)
    assert.are.equal(0, run:stop())
    assert.matches("running agent.lua as 2 agents\n.*stopping; calls have 3 s", run.stderr)
  end)
end)

describe("caucus elect", function()
  it("lets scripts reach a server with a private CA", function()
    local certificate = support.certificate()
    local server = support.http.serve(function() return { body = "agent-c" } end,
      { tls = certificate })
    local script = ("function choose() return assert(require 'caucus.http'.get %q).body end")
    local run = support.run({ "elect", "agent.lua", "--ca-file", certificate.file },
      { files = { ["agent.lua"] = script:format(server.url) } })
    assert.matches("Winner: agent-c", run.stdout, 1, true)
  end)
end)
