-- The README's script and commands, as they stand there.
local support = require "spec.support"
local uv = require "luv"

local function read(path)
  local file <close> = assert(io.open(path))
  return file:read "a"
end

local README = read "README.md"

local function words_of(line)
  local words = {}
  line = line:gsub("%s+#.*", "")
  local spaced = line:gsub('"(.-)"', function(it) return (it:gsub(" ", "\1")) end)
  for word in spaced:gmatch "%S+" do
    table.insert(words, (word:gsub("\1", " ")))
  end
  return words
end

local function prose_of(page)
  return (read(page):gsub("```.-```", ""))
end

local function anchors_of(page)
  local anchors = {}
  for heading in ("\n" .. prose_of(page)):gmatch "\n#+ ([^\n]+)" do
    anchors[heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

describe("the README", function()
  it("has a script that wins an election", function()
    local run = support.run({ "elect", "agent.lua" },
      { files = { ["agent.lua"] = README:match "```lua\n(.-)```" } })
    assert.are.equal(0, run.status)
    assert.are.equal(1, #run:output "I coordinate")
  end)

  it("has commands that work", function()
    local count = 0
    for line in README:gmatch "\nbuild/caucus ([^\n]+)" do
      local run = support.run(words_of(line), { cwd = uv.cwd() })
      assert.are.equal(0, run.status, line)
      assert.matches("%S", run.stdout)
      count = count + 1
    end
    assert.is_true(count >= 4)
  end)

  it("leads to every example", function()
    local index = read "examples/README.md"
    for name in uv.fs_scandir_next, uv.fs_scandir "examples" do
      if name ~= "README.md" then assert.matches("](" .. name, index, 1, true) end
    end
  end)

  it("leads to every page, and no page has a dead link", function()
    local pages = { "README.md", "examples/README.md" }
    for name in uv.fs_scandir_next, uv.fs_scandir "docs" do
      assert.matches("docs/" .. name, README, 1, true)
      if name:find "%.md$" then table.insert(pages, "docs/" .. name) end
    end
    for _, page in ipairs(pages) do
      for file, anchor in prose_of(page):gmatch "%]%(([^:#)]*)#?([^:)]*)%)" do
        local target = file == "" and page or (page:match ".*/" or "") .. file
        assert(uv.fs_stat(target), page .. " links to " .. file)
        assert(anchor == "" or anchors_of(target)[anchor], page .. " links to #" .. anchor)
      end
    end
  end)
end)
