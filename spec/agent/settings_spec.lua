local common = require "spec.agent.common"
local support = require "spec.support"

describe("caucus run", function()
  local service

  before_each(function() service = support.upstream { redis = support.redis() } end)

  local function assert_refused(script, options, ...)
    local agent = service:start_agent(script, support.merge({ ready = false }, options))
    assert.are.equal(2, agent:wait())
    for _, words in ipairs { ... } do
      assert.matches(words, agent.stderr, 1, true)
    end
    assert.are.equal("", agent.stdout)
    return agent
  end

  for _, name in ipairs {
    "SUBJECT_ID", "VOTING_INTAKE_URL", "VOTING_QUERY_URL", "VOTING_REDIS_URL",
  } do
    it("names a missing or empty " .. name .. ", and suggests caucus elect", function()
      assert_refused(common.VOTER, { env = { [name] = false } }, name, "caucus elect")
      assert_refused(common.VOTER, { env = { [name] = "" } }, name)
    end)
  end

  for _, setting in ipairs {
    { "VOTING_QUERY_URL", "127.0.0.1" },
    { "VOTING_INTAKE_URL", "ftp://127.0.0.1" },
    { "VOTING_REDIS_URL", "http://127.0.0.1" },
    { "NATS_URL", "nats://127.0.0.1:port" },
    { "VOTING_RESULT_POLL_SECONDS", "soon" },
    { "VOTING_RESULT_POLL_SECONDS", "0" },
    { "VOTING_RESULT_POLL_SECONDS", "0,5" },
    { "VOTING_TOKEN", "two\r\nlines" },
    { "NATS_CREDS", "missing.creds" },
    { "NATS_USER", "no-password" },
  } do
    local name, value = table.unpack(setting)
    it(("names %s when it is %q"):format(name, value:gsub("%c", "?")), function()
      assert_refused(common.VOTER, { env = { [name] = value } }, name)
    end)
  end

  for flag, words in pairs {
    ["--grace=-1"] = "--grace",
    ["--grace"] = "--grace",
    ["--log-level=loud"] = "debug, info, warn, error",
    ["--set=novalue"] = "KEY=VALUE",
    ["--state-dri=x"] = "did you mean --state-dir",
    ["--state-dir=agent.lua/state"] = "--state-dir",
    ["--ca-file=missing.pem"] = "missing.pem",
    ["--voting-token=secret"] = "VOTING_TOKEN",
    ["--id=a\nb"] = "control characters",
  } do
    it("refuses " .. flag:gsub("%c", "?"), function()
      assert_refused(common.VOTER, { args = { flag } }, words)
    end)
  end

  it("takes a command's own switch before its name", function()
    local files = { ["agent.lua"] = "function choose() return 'agent-b' end" }
    local run = support.run({ "--json", "elect", "agent.lua" }, { files = files })
    assert.are.equal(0, run.status)
    assert.matches('"winners":["agent-b"]', run.stdout, 1, true)
  end)

  it("refuses an id that is given twice", function()
    assert_refused(common.VOTER, { args = { "--id=twin", "--id=twin" } }, "twin")
  end)

  it("refuses an id that NATS, its only bus, cannot carry", function()
    local env = { VOTING_REDIS_URL = false, NATS_URL = support.nats().url }
    assert_refused(common.VOTER, { id = "agent.*", env = env }, "NATS subject")
  end)

  it("lets a flag override its variable", function()
    local options = { env = { VOTING_REDIS_URL = "redis://127.0.0.1:" .. support.free_port() } }
    options.args = { "--redis-url", service.redis.url }
    common.hold_election(service, service:start_agent(common.VOTER, options))
  end)

  it("takes variables with stray spaces and carriage returns", function()
    local env = { SUBJECT_ID = "agent-a\r", VOTING_REDIS_URL = " " .. service.redis.url .. "\r\n" }
    common.hold_election(service, service:start_agent(common.VOTER, { env = env }))
  end)

  for name, case in pairs {
    ["is missing"] = { nil, "agent.lua" },
    ["has a syntax error"] = { "\nfunction choose( end", "agent.lua:2:" },
    ["raises as it loads"] = { '\n\nerror "typo"', "agent.lua:3: typo" },
    ["has no handler"] = { "", "no handler" },
    ["has only a misspelt handler"] = { "function on_results() end", "did you mean on_result?" },
    ["waits at its top level"] = { 'require("caucus").sleep(1) ' .. common.VOTER, "top level" },
  } do
    it("says why it cannot start a script that " .. name, function()
      local agent = service:start_agent(case[1], { ready = false })
      assert.are_not.equal(0, agent:wait())
      assert.matches(case[2], agent.stderr, 1, true)
    end)
  end

  it("points out a misspelt handler beside good ones", function()
    local agent = service:start_agent(common.voter_with "function on_stat() end")
    agent:wait_for_log("on_stat", "did you mean on_start?")
  end)

  for name, change in pairs {
    ["CRLF"] = function(text) return (text:gsub("\n", "\r\n")) end,
    ["a BOM"] = function(text) return "\u{feff}" .. text end,
    ["a #! line"] = function(text) return "#!/usr/bin/env caucus\n" .. text:sub(2) end,
    ["all three"] = function(text) return "\u{feff}#!/bin/caucus" .. text:gsub("\n", "\r\n") end,
  } do
    it("loads a script and a module saved with " .. name .. ", keeping line numbers", function()
      local agent = service:start_agent(
        change '\nlocal line = require "line"\nfunction on_start() print(line()) error "here" end',
        { ready = false, files = { ["line.lua"] = change '\nreturn function() return "hi" end' } })
      agent:wait_for_log "agent.lua:3: here"
      agent:wait_for_output "hi"
    end)
  end

  it("keeps its state under XDG_STATE_HOME, or else in the home folder", function()
    local xdg = support.folder()
    local env = { STATE_DIRECTORY = false }
    local agent = service:start_agent(common.VOTER, { env = env })
    assert.is_true(#agent.folder:list ".local/state/caucus" > 0)
    service:start_agent(common.VOTER,
      { id = "b", env = support.merge(env, { XDG_STATE_HOME = xdg:path() }) })
    assert.is_true(#xdg:list "caucus" > 0)
  end)
end)
