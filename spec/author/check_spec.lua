local support = require "spec.support"

local function check(files, ...)
  return support.run({ "check", ... }, { files = files })
end

describe("caucus check", function()
  it("lists each script's handlers, with no servers set", function()
    local run = check({
      ["a.lua"] = "function on_result() end function choose() end",
      ["b.lua"] = "return { on_stop = function() end }",
    }, "a.lua", "b.lua")
    assert.are.equal("a.lua: choose, on_result\nb.lua: on_stop\n", run.stdout)
    assert.are.same({ 0, "" }, { run.status, run.stderr })
  end)

  it("fails, as every command does, if its result cannot be written", function()
    local run = support.run({ "check", "a.lua" }, {
      files = { ["a.lua"] = "function choose() end" },
      wrapper = require("spec.support.caucus").FULL_STDOUT,
    })
    assert.are.same({ 1, 1 }, { run.status, #run:log "cannot write the result" })
  end)

  it("gives the file and line of each fault, and goes on to the next script", function()
    local run = check({
      ["syntax.lua"] = "\nfunction choose( end",
      ["raises.lua"] = "require 'helper'",
      ["helper.lua"] = "\n\nerror 'boom'",
      ["good.lua"] = "function choose() end",
    }, "syntax.lua", "raises.lua", "good.lua")
    assert.are.same({ 1, "good.lua: choose\n" }, { run.status, run.stdout })
    assert.matches("syntax.lua:2:", run.stderr, 1, true)
    assert.matches("helper.lua:3: boom", run.stderr, 1, true)
  end)

  it("runs no handler or timer, and keeps no state", function()
    local run = check({ ["a.lua"] = [[
      local caucus = require "caucus"
      caucus.after(0, function() print "timer" end)
      caucus.spawn(print, "spawned")
      print(caucus.id, caucus.settings.mode)
      function on_start() print "start" end
      function on_stop() print "stop" end
    ]] }, "a.lua", "--id", "zed", "--set", "mode=dry")
    assert.are.same({ "a.lua: on_start, on_stop\n", "zed\tdry\n" }, { run.stdout, run.stderr })
    assert.are.same({ "a.lua" }, run.folder:list())
  end)

  it("fails a script with no handler, and points out a misspelt one", function()
    local run = check({ ["a.lua"] = "function chose() end" }, "a.lua")
    assert.are.equal(1, run.status)
    assert.matches("did you mean choose?", run.stderr, 1, true)
  end)

  it("names the cause when a script was copied with a terminal's colours", function()
    local run = check({ ["a.lua"] = "\27[32mfunction choose() end\27[0m" }, "a.lua")
    assert.are.equal(1, run.status)
    assert.matches("colour codes", run.stderr, 1, true)
  end)

  it("stops a top level that never ends", function()
    local run = check({ ["a.lua"] = "while true do end" }, "a.lua", "--cpu-limit", "0.05")
    assert.are.equal(1, run.status)
    assert.matches("a.lua:1: stopped at the CPU limit", run.stderr, 1, true)
  end)

  it("treats a missing script, or none, as a mistake of usage", function()
    local run = check({}, "gone.lua")
    assert.are.equal(2, run.status)
    assert.matches("cannot read gone.lua", run.stderr, 1, true)
    assert.are.equal(2, check({}).status)
  end)
end)
