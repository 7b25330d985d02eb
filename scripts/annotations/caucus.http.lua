---@meta caucus.http
-- HTTP and HTTPS requests. Each waits; any status, 500 too, counts as an answer.

---@alias http.Pairs table<string, string|number|boolean|(string|number|boolean)[]>

---@class (exact) http.Options
---@field headers? http.Pairs
---@field query? http.Pairs Escaped, and added to the URL.
---@field body? string Sent as it is.
---@field json? any Sent as JSON.
---@field form? http.Pairs Sent as a form.
---@field timeout? number Seconds.
---@field max_response? integer Bytes.

---@class (exact) http.RequestOptions: http.Options
---@field url string
---@field method? string GET by default, or POST with a body.

---@class http.Response
---@field status integer
---@field ok boolean Whether the status is 2xx.
---@field headers table<string, string> By lower-case name.
---@field body string
local Response = {}

---Decodes the body.
---@return any value
---@return string? message
---@return caucus.Code? code
---@nodiscard
function Response:json() end

---@class caucus.http
local http = {}

---@param options http.RequestOptions
---@return http.Response? response
---@return string? message
---@return caucus.Code? code
function http.request(options) end

---@param url string
---@param options? http.Options
---@return http.Response? response
---@return string? message
---@return caucus.Code? code
function http.get(url, options) end

---@param url string
---@param options? http.Options
---@return http.Response? response
---@return string? message
---@return caucus.Code? code
function http.head(url, options) end

---@param url string
---@param options? http.Options
---@return http.Response? response
---@return string? message
---@return caucus.Code? code
function http.delete(url, options) end

---@param url string
---@param body? string|table A table is sent as JSON.
---@param options? http.Options
---@return http.Response? response
---@return string? message
---@return caucus.Code? code
function http.post(url, body, options) end

---@param url string
---@param body? string|table A table is sent as JSON.
---@param options? http.Options
---@return http.Response? response
---@return string? message
---@return caucus.Code? code
function http.put(url, body, options) end

---@param url string
---@param body? string|table A table is sent as JSON.
---@param options? http.Options
---@return http.Response? response
---@return string? message
---@return caucus.Code? code
function http.patch(url, body, options) end

---@param text string
---@return string escaped Safe as one segment of a URL's path.
---@nodiscard
function http.escape(text) end

return http
