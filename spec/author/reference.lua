-- Reads the two written descriptions of the Lua API: the annotations and the manual.
local uv = require "luv"

local reference = {}

local function read(path)
  local file <close> = assert(io.open(path))
  return file:read "a"
end

-- The names, without the extension, of a folder's files.
local function stems(folder, extension)
  local found = {}
  for name in uv.fs_scandir_next, assert(uv.fs_scandir(folder)) do
    found[#found + 1] = name:match("^(.*)%." .. extension .. "$")
  end
  return found
end

local function words(text)
  local found = {}
  for word in text:gmatch "[%w_.]+" do
    table.insert(found, word)
  end
  return found
end

-- Adds the classes that a block of comments declares, and returns the last.
local function read_classes(comments, classes)
  local class
  for line in comments:gmatch "[^\n]+" do
    local name, rest = line:gsub("%(exact%) ", ""):match "^%-%-%-@class ([%w_.]+)(.*)"
    local field = line:match "^%-%-%-@field ([%w_]+)"
    if name then
      class = { name = name, parent = rest:match ": *([%w_.]+)", fields = {}, methods = {} }
      classes[name] = class
    elseif field then
      table.insert(class.fields, field)
    end
  end
  return class
end

local function read_function(comments, list)
  local types = {}
  for name, type in comments:gmatch "@param ([%w_.]+)%?? (%S+)" do
    types[name] = type
  end
  return { parameters = words(list), types = types, result = comments:match "@return ([%w_.]+)" }
end

-- Returns the members by their path inside the module, such as "log.info". A function is a table
-- of its parameters, their types and its first result's type; anything else is `true`.
local function read_annotations(text, classes)
  local members, methods, comments = {}, {}, ""
  for line in (text .. "\n"):gmatch "(.-)\n" do
    if line:find "^%-%-" then
      comments = comments .. line .. "\n"
    else
      local class = read_classes(comments, classes)
      local variable, field = line:match "^local (%S+) =", line:match "^[%w_]+%.(%S+) ="
      local name, list = line:match "^function ([^(]+)(%b())"
      local object, method = (name or ""):match "(.*):(.*)"
      if variable then
        methods[variable] = class and class.methods
      elseif field then
        members[field] = true
      elseif method then
        assert(methods[object], line)[method] = read_function(comments, list)
      elseif name then
        members[name:gsub("^[%w_]+%.", "")] = read_function(comments, list)
      end
      comments = ""
    end
  end
  return members
end

-- Returns `modules` (members, by module), `handlers` and `classes`.
function reference.annotations(folder)
  local found = { modules = {}, classes = {} }
  for _, name in ipairs(stems(folder, "lua")) do
    local text = read(folder .. "/" .. name .. ".lua")
    local members = read_annotations(text, found.classes)
    if name == "handlers" then
      found.handlers = members
    elseif text:match "^%-%-%-@meta (%S+)" == name then -- any other file holds only types
      found.modules[name] = members
    end
  end
  return found
end

-- A class's fields, with those that it inherits.
function reference.fields(classes, name)
  local fields = {}
  while classes[name] do
    table.move(classes[name].fields, 1, #classes[name].fields, #fields + 1, fields)
    name = classes[name].parent
  end
  return fields
end

-- The manual's entries: each code span in a heading, or in the first cell of a table's row, that is
-- a name or a call. Each has `name`, `page` (the text), `path`, and for a call `parameters`.
function reference.entries(folder)
  local entries = {}
  for _, stem in ipairs(stems(folder, "md")) do
    local path = folder .. "/" .. stem .. ".md"
    local page = read(path)
    for line in page:gmatch "[^\n]+" do
      for span in (line:match "^#+ (.*)" or line:match "^| ([^|]*)" or ""):gmatch "`(.-)`" do
        local name, rest = span:match "^([%w_.:]+)(.*)"
        local list = name and rest:match "^%b()"
        if list or name and (rest == "" or rest:find "^ ?{") then
          local parameters = list and words(list)
          table.insert(entries, { name = name, parameters = parameters, page = page, path = path })
        end
      end
    end
  end
  return entries
end

return reference
