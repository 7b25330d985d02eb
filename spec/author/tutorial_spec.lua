-- Follows docs/tutorial.md, with the files and commands that it shows.
local support = require "spec.support"

local page <close> = assert(io.open "docs/tutorial.md")
local text = page:read "a"
local build = support.binary:match "(.*)/"

local function saved_files()
  local files = {}
  for name, content in text:gmatch "as `([%w_.]+)`:\n\n```%a+\n(.-)```" do
    files[name] = content
  end
  return files
end

local function words(command)
  local list = {}
  for word in command:gmatch "%S+" do
    table.insert(list, word)
  end
  return list
end

-- The arguments of the page's command that begins so.
local function arguments(beginning)
  return words(assert(text:match("\n%$? ?caucus (" .. beginning .. "[^\n]*)")))
end

local function shown_after(beginning)
  return (assert(text:match("\n%$ " .. beginning .. "[^\n]*\n(.-)\n```")))
end

describe("the tutorial", function()
  local folder

  before_each(function() folder = support.folder(saved_files()) end)

  it("checks, elects and tries", function()
    for _, command in ipairs { "check", "try" } do
      assert.are.equal(shown_after("caucus " .. command) .. "\n",
        support.run(arguments(command), { folder = folder }).stdout)
    end
    local election = support.run(arguments "elect", { folder = folder })
    assert.are.equal(0, election.status)
    assert.matches(" coordinates\n", election.stdout)
  end)

  it("has a spec that passes", function()
    local command = words(text:match "%$ (busted[^\n]*)")
    table.insert(command, "--cpath=" .. build .. "/lua/?.so")
    local env = { PATH = os.getenv "PATH", LD_PRELOAD = os.getenv "LD_PRELOAD" }
    local output = support.output_of(command, { cwd = folder:path(), env = env })
    assert.matches(shown_after "busted", output, 1, true)
  end)

  it("deploys, and keeps the votes through a bad edit", function()
    local address = "127.0.0.1:" .. support.free_port()
    local options = {
      folder = folder,
      env = { VOTING_URL = "http://" .. address, VOTING_REDIS_URL = support.redis().url },
    }
    local serve = arguments "serve"
    table.insert(serve, "--listen=" .. address)
    support.spawn(serve, options)
    local agents = support.spawn(arguments "agent.lua", options)
    local opener = support.spawn(arguments "opener.lua", options)
    opener:wait_for_output "the winner is bo"
    agents:wait_for_output "bo coordinates"

    local files = saved_files()
    folder:save("agent.lua", (files["agent.lua"]:gsub("return best", 'return "nobody"')))
    agents:wait_until(function() return #agents:log "reloaded" == 3 end, "the reloads")
    folder:save("opener.lua", files["opener.lua"] .. "\n")
    agents:wait_for_log '"nobody" is not on the ballot'
    folder:save("agent.lua", files["agent.lua"])
    assert.are.same({ "the winner is bo", "the winner is bo" }, opener:wait_for_lines(2))
  end)
end)
