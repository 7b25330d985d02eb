-- The `caucus.tools` module: file tools for a model. bindings/modules/tools.c touches the files.
-- Whatever is in a tool's arguments comes from the model, so nothing there raises.
local native = ...
local json = require "caucus.json"

local tools = {}

local STDERR_BYTES, LINE_BYTES = 64 * 1024, 2000

---@param options tools.ReadOptions | tools.GrepOptions
---@param keys string[]
---@return string[] # Real paths, each ending in a slash.
local function resolve_roots(options, keys)
  if type(options) ~= "table" then error("expected a table such as {roots = {...}}", 3) end
  native.check_options(options, keys)
  if type(options.roots) ~= "table" or #options.roots == 0 then
    error("option 'roots' must list one or more folders", 3)
  end
  local roots = {}
  for i, root in ipairs(options.roots) do
    local real, detail = native.locate(root)
    if not real or detail ~= true then
      error(
        ("the root %s cannot be used: %s"):format(root, real and "it is not a folder" or detail),
        3
      )
    end
    roots[i] = real == "/" and real or real .. "/"
  end
  return roots
end

---@param roots string[]
---@param path any
---@return string? real
---@return boolean? is_folder
---@return integer? size
local function find(roots, path)
  if type(path) ~= "string" or path:find("\0", 1, true) then return nil end
  for _, start in ipairs(path:sub(1, 1) == "/" and { "" } or roots) do
    local real, is_folder, size = native.locate(start .. path)
    for _, root in ipairs(real and roots or {}) do
      if (real .. "/"):sub(1, #root) == root then return real, is_folder, size end
    end
  end
  return nil
end

---@param options tools.ReadOptions
---@return llm.Tool
function tools.read_file(options)
  local roots = resolve_roots(options, { "roots", "max_bytes" })
  local max_bytes = options.max_bytes or (64 * 1024)
  return {
    name = "read_file",
    description = "Reads a text file. A relative path is looked for under: "
      .. table.concat(roots, ", "),
    parameters = {
      type = "object",
      properties = { path = { type = "string" } },
      required = { "path" },
    },
    run = function(arguments)
      local real, is_folder, expected = find(roots, arguments.path)
      if not real or is_folder then
        return nil, "READ_FILE_OUT_OF_SANDBOX: there is no such file inside the roots", "denied"
      end
      local bytes, size, code = native.read(real, max_bytes, expected)
      if not bytes then return nil, "READ_FILE_IO_ERROR: " .. size, code end
      local note = ("\n\n[truncated: %d bytes total, returned first %d]"):format(size, #bytes)
      return native.valid_text(bytes) .. (size > #bytes and #bytes == max_bytes and note or "")
    end,
  }
end

---@param arguments table
---@param places string[]
---@return string[]?
local function grep_command(arguments, places)
  local pattern, include = arguments.pattern, arguments.include
  if type(pattern) ~= "string" or pattern:find("\0", 1, true) then return nil end
  -- -r follows no link that it meets. Without -a, one stray byte hides a line.
  -- -Z ends a file's name with a NUL, which no name can hold.
  local command = { "grep", "-rEnHaZ", "--devices=skip", "--regexp=" .. pattern }
  if arguments.case_insensitive == true then table.insert(command, "-i") end
  if type(include) == "string" and include ~= "" then
    if include:find("\0", 1, true) then return nil end
    table.insert(command, "--include=" .. include)
  end
  table.insert(command, "--")
  return table.move(places, 1, #places, #command + 1, command)
end

---Leaves out files that the sandbox would not let the script read, such as the host's own.
---@param roots string[]
---@param output string
---@param most integer
---@return string[] lines
---@return boolean more
local function readable_matches(roots, output, most)
  local lines, readable, seen = {}, {}, {}
  local at = 1
  while true do
    -- Anchored, or an unfinished last line would be tried again from each of its bytes.
    local path, rest, after = output:match("^([^\0]*)\0([^\n]*)\n()", at)
    if not path then return lines, false end
    at = after
    if #rest > LINE_BYTES then rest = rest:sub(1, LINE_BYTES) .. " [line cut]" end
    if readable[path] == nil then readable[path] = find(roots, path) ~= nil end
    local line = path .. ":" .. rest
    if readable[path] and not seen[line] then -- one root may lie within another
      if #lines == most then return lines, true end
      lines[#lines + 1], seen[line] = native.valid_text(line), true
    end
  end
end

local GREP_PARAMETERS = {
  type = "object",
  properties = {
    pattern = { type = "string", description = "A POSIX extended regular expression" },
    path = { type = "string", description = "A file or folder; by default, everything" },
    include = { type = "string", description = "A glob for file names, such as *.md" },
    case_insensitive = { type = "boolean" },
    offset = { type = "integer", description = "Matches to skip" },
    limit = { type = "integer", description = "Matches to return; by default 10" },
  },
  required = { "pattern" },
}

---@param arguments table
---@param lines string[]
---@param most integer
---@return table
local function page_of(arguments, lines, most)
  local offset = math.min(math.max(math.tointeger(arguments.offset) or 0, 0), #lines)
  local last =
    math.min(offset + math.min(math.max(math.tointeger(arguments.limit) or 10, 1), most), #lines)
  return {
    pattern = arguments.pattern,
    include = arguments.include or json.null,
    case_insensitive = arguments.case_insensitive == true,
    matches = table.concat(lines, "\n", offset + 1, last),
    match_lines = last - offset,
    total_matches = #lines,
    offset = offset,
    has_more = last < #lines,
    next_offset = last < #lines and last or json.null,
  }
end

---@param options tools.GrepOptions
---@return llm.Tool
function tools.grep_search(options)
  local roots = resolve_roots(options, { "roots", "max_bytes", "max_results", "timeout" })
  local max_bytes, most = options.max_bytes or (1024 * 1024), options.max_results or 200
  local timeout = options.timeout or 10
  return {
    name = "grep_search",
    description = "Searches text files, and returns path:line:text, under: "
      .. table.concat(roots, ", "),
    parameters = GREP_PARAMETERS,
    run = function(arguments)
      local everywhere = arguments.path == nil or arguments.path == json.null
      local places = everywhere and roots or { (find(roots, arguments.path)) }
      if #places == 0 then
        return nil, "GREP_OUT_OF_SANDBOX: there is no such path inside the roots", "denied"
      end
      local command = grep_command(arguments, places)
      if not command then return nil, "GREP_PROCESS_ERROR: the pattern must be text", "invalid" end

      local output, complaint, status, cut = native.grep(command, max_bytes, timeout)
      if not output then
        return nil,
          (status == "timeout" and "GREP_TIMEOUT: " or "GREP_IO_ERROR: ") .. complaint,
          status
      end
      complaint = native.valid_text(complaint:sub(1, STDERR_BYTES))
      local failed = status ~= 0 and status ~= 1
      if failed and output == "" and not complaint:find "Permission denied" then
        return nil, "GREP_PROCESS_ERROR: " .. complaint, "invalid"
      end
      local lines, more = readable_matches(roots, output, most)
      local page = page_of(arguments, lines, most)
      page.truncated, page.stderr = cut or more or failed, complaint
      return page
    end,
  }
end

return tools
