local support = require "spec.support"

local build = support.binary:match "^(.*)/"
local example = build .. "/spec/embed_example"

describe("libcaucus", function()
  it("exports exactly the functions of caucus.h", function()
    local header <close> = assert(io.open "host/include/caucus.h")
    local declared, exported = {}, {}
    for name in header:read("a"):gmatch "\nCAUCUS_API [^(]-([%w_]+)%(" do
      declared[name] = true
    end
    local symbols = support.output_of { "nm", "-D", "--defined-only", build .. "/libcaucus.so" }
    for name in symbols:gmatch "(%S+)\n" do
      exported[name] = true
    end
    assert.is_true(declared.caucus_new)
    assert.are.same(declared, exported)
  end)

  it("has a header that is strict C99, and C++ with C linkage", function()
    local folder = support.folder {
      source = "#include <caucus.h>\nint main(void) { return !caucus_version(); }\n",
    }
    for language, standard in pairs { c = "c99", ["c++"] = "c++11" } do
      support.output_of { "gcc", "-x", language, "-std=" .. standard, "-pedantic", "-Wall",
        "-Wextra", "-Werror", "-Ihost/include", "-c", folder:path "source", "-o", folder:path "o" }
      assert.matches(" U caucus_version\n", support.output_of { "nm", folder:path "o" })
    end
  end)
end)

describe("the embedding example", function()
  local function voter()
    local text = "function choose() return 'embedded' end on_result = require('app').quit"
    return support.folder { ["voter.lua"] = text }:path "voter.lua"
  end

  it("runs a script that calls into the program", function()
    assert.are.equal('embedded quits with ["hello",42]\n',
      support.output_of { example, "examples/embed/hello.lua" })
  end)

  it("takes part in an election", function()
    local redis = support.redis()
    local service = support.upstream { redis = redis }
    local program = support.spawn_program({ example, voter() },
      { env = service:environment() })
    redis:wait_for_subscriber "embedded"
    local task = service:open_election { peers = { "embedded" } }
    assert.are.same({ "embedded" }, task:wait().winners)
    assert.are.equal(0, program:wait())
    assert.are.equal("", program.stderr)
  end)

  it("says what is wrong with a script", function()
    local program = support.spawn_program { example, voter() }
    assert.are.equal(1, program:wait())
    assert.matches("VOTING_URL", program.stderr)
  end)
end)
