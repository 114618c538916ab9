-- Bindings for LuaJIT and LOVE. delvegen.h documents each native function.
-- A rectangle is { x, y, width, height }, with positional or named fields, or { x, y } for a single cell.
-- Cell arrays are zero-based and in row-major order.

local ffi = require("ffi")

ffi.cdef(require(... .. ".declarations"))
local search_path = (love and love.filesystem.getSource() .. "/?.so;" or "") .. package.cpath
local C = ffi.load(package.searchpath("libdelvegen", search_path) or "delvegen")

local function check_status(status)
  if status ~= C.DG_OK then
    error(ffi.string(C.dg_last_error()), 3)
  end
end

-- These structs are reused for arguments and results, so that per-frame calls do not allocate them.
local rect, buffer, list, second_list = ffi.new("DgRect"), ffi.new("DgBuffer"), ffi.new("DgList"), ffi.new("DgList")
local bool_out, uint64_out, uint32_out = ffi.new("bool[1]"), ffi.new("uint64_t[1]"), ffi.new("uint32_t[1]")

-- Rounds toward negative infinity, because the FFI conversion would truncate toward zero.
local function floor_coordinate(number)
  return type(number) == "number" and math.floor(number) or number
end

local function to_native_rect(rectangle)
  if rectangle then
    local is_valid = type(rectangle) == "table" and (rectangle.width or not rectangle.x)
    if not is_valid then
      local actual = type(rectangle) == "table" and "with `x` but no `width`" or "of type " .. type(rectangle)
      error("a rectangle " .. actual .. " is invalid: expected { x, y, width, height }")
    end
    rect.x, rect.y = floor_coordinate(rectangle.x or rectangle[1]), floor_coordinate(rectangle.y or rectangle[2])
    rect.width, rect.height = rectangle.width or rectangle[3] or 1, rectangle.height or rectangle[4] or 1
    return rect
  end
end

local function parse_seed(seed)
  if type(seed) == "number" and seed >= 0 and seed < 2 ^ 64 and seed % 1 == 0 then
    return seed
  end
  local is_valid = type(seed) == "number" or type(seed) == "string" or type(seed) == "cdata"
  if not is_valid then
    error("`seed` of type " .. type(seed) .. " is invalid: expected a number or a string")
  end
  check_status(C.dg_seed(type(seed) == "cdata" and tostring(seed):match("-?%d+") or tostring(seed), uint64_out))
  return uint64_out[0]
end

-- `into` is an FFI array, or a table with `data` and the optional fields `bytes`, `stride` and `flip_y`.
local function to_native_buffer(into)
  if type(into) == "table" then
    buffer.data, buffer.bytes = into.data, into.bytes or ffi.sizeof(into.data)
    buffer.stride, buffer.flip_y = into.stride or 0, into.flip_y or false
  else
    buffer.data, buffer.bytes, buffer.stride, buffer.flip_y = into, ffi.sizeof(into), 0, false
  end
  return buffer
end

local function allocate_cells(element_type, count)
  return ffi.new(element_type .. "[?]", tonumber(count))
end

local function convert_point(native_point)
  return { x = tonumber(native_point.x), y = tonumber(native_point.y) }
end

local function convert_rect(native_rect)
    local width, height = tonumber(native_rect.width), tonumber(native_rect.height)
  return { x = tonumber(native_rect.x), y = tonumber(native_rect.y), width = width, height = height }
end

local function convert_optional(sentinel, number)
  return number ~= sentinel and tonumber(number) or nil
end

-- Formats a uint64_t as a decimal string, because a Lua number is exact only up to 2^53.
local function convert_seed(seed)
  return tostring(seed):match("%d+")
end

local function convert_polyline(native_list)
  local native_points, points = ffi.cast("const DgPoint*", native_list.items), {}
  for index = 1, tonumber(native_list.count) do
    points[index] = convert_point(native_points[index - 1])
  end
  return points
end

local converters = {
  DgPoint = convert_point,
  DgRect = convert_rect,
  DgLayer = function(layer)
    return { name = ffi.string(layer.name), kind = ({ "plane", "field", "materials" })[tonumber(layer.kind) + 1] }
  end,
  DgMaterial = function(material)
    return {
      name = ffi.string(material.name),
      color = material.color,
      hardness = material.hardness,
      solid = material.solid,
      unbreakable = material.unbreakable,
    }
  end,
  DgRoom = function(room)
    local bounds, center = convert_rect(room.bounds), convert_point(room.center)
    return { id = tonumber(room.id), kind = ffi.string(room.kind), bounds = bounds, center = center }
  end,
  DgLink = function(link)
    return { tonumber(link.a), tonumber(link.b) }
  end,
  DgDoor = function(door)
    local result = convert_rect(door.bounds)
    result.id, result.room, result.lock = tonumber(door.id), tonumber(door.room), convert_optional(-1, door.lock)
    result.facing = ({ "north", "east", "south", "west" })[door.facing + 1]
    return result
  end,
  DgEntity = function(entity)
    local result = convert_point(entity.at)
    result.id, result.kind, result.blocks = tonumber(entity.id), ffi.string(entity.kind), entity.blocks
    result.room, result.opens = convert_optional(0, entity.room), convert_optional(-1, entity.opens)
    return result
  end,
  DgSite = function(site)
    local result = convert_point(site.at)
    result.id, result.kind, result.seed = tonumber(site.id), ffi.string(site.kind), convert_seed(site.seed)
    return result
  end,
  DgRoad = function(road)
    local sites = { tonumber(road.sites[0]), tonumber(road.sites[1]) }
    return { id = tonumber(road.id), sites = sites, points = convert_polyline(road.points), width = road.width }
  end,
  DgRiver = function(river)
    local downstream, points = convert_optional(0, river.downstream), convert_polyline(river.points)
    return { id = tonumber(river.id), downstream = downstream, points = points, width = river.width }
  end,
  DgDestroyed = function(cell)
    return { x = tonumber(cell.at.x), y = tonumber(cell.at.y), material = cell.material }
  end,
}

-- References the owning handle while its list is read, so that the garbage collector cannot free the list.
local gc_anchor = {} -- luacheck: ignore

local function read_list(owner, element_type, source_list)
  local items, elements = ffi.cast("const " .. element_type .. "*", (source_list or list).items), {}
  gc_anchor[1] = owner
  for index = 1, tonumber((source_list or list).count) do
    elements[index] = converters[element_type](items[index - 1])
  end
  gc_anchor[1] = nil
  return elements
end

local function define_class(name, free)
  local methods, out = {}, ffi.new(name .. "*[1]")
  ffi.metatype(name, { __index = methods })
  return methods, out, function(status)
    check_status(status)
    return ffi.gc(out[0], free)
  end
end

local Generator, generator_out, wrap_generator = define_class("DgGenerator", C.dg_generator_free)
local Map, map_out, wrap_map = define_class("DgMap", C.dg_map_free)
local World, world_out, wrap_world = define_class("DgWorld", C.dg_world_free)
local Live, live_out, wrap_live = define_class("DgLive", C.dg_live_free)

local delvegen = { version = ffi.string(C.dg_version()) }

local function create_generator(open, recipe, settings)
  local setting_strings = {}
  for name, value in pairs(settings or {}) do
    if type(value) == "table" then
      value = (name:find(".", 1, true) and "[%s]" or "%s"):format(table.concat(value, name == "size" and "x" or ","))
    end
    setting_strings[#setting_strings + 1] = name .. "=" .. tostring(value)
  end
  table.sort(setting_strings)
  local pointers = ffi.new("DgText[?]", #setting_strings + 1, setting_strings)
  return wrap_generator(open(recipe, pointers, #setting_strings, generator_out))
end

-- Creates a generator from `recipe`, a preset name or a TOML file path, with `settings` such as
-- { size = { 80, 60 }, ["fill.wall"] = 0.5 }.
function delvegen.generator(recipe, settings)
  return create_generator(C.dg_generator_open, recipe, settings)
end

-- Creates a generator from the recipe text `toml`. `settings` has the same format as in `delvegen.generator`.
function delvegen.parse(toml, settings)
  return create_generator(C.dg_generator_parse, toml, settings)
end

function delvegen.world(path)
  return wrap_world(C.dg_world_open(path, world_out))
end

local function build_live_options(overrides)
  local options = ffi.new("DgLiveOptions")
  check_status(C.dg_live_defaults(options))
  for name, value in pairs(overrides or {}) do
    options[name] = value
  end
  return options
end

-- Opens a live world from the .dlv file or save file at `path`.
function delvegen.open_live(path, options)
  return wrap_live(C.dg_live_open(path, build_live_options(options), live_out))
end

local function get_or_create_map(map)
  return map or wrap_map(C.dg_map_new(map_out))
end

for methods, native_function in pairs({ [Generator] = C.dg_generator_rect, [Map] = C.dg_map_rect, [World] = C.dg_world_rect }) do
  function methods:rect()
    check_status(native_function(self, rect))
    return convert_rect(rect)
  end
end

-- Returns one warning for each recipe setting that has no effect. Show them to the recipe's author.
function Generator:get_warnings()
  local text, warnings = ffi.new("const char*[1]"), {}
  check_status(C.dg_generator_get_warnings(self, text))
  gc_anchor[1] = self
  for line in ffi.string(text[0]):gmatch("[^\n]+") do
    warnings[#warnings + 1] = line
  end
  gc_anchor[1] = nil
  return warnings
end

-- Generates `window`, or the entire world if it is nil. Pass an existing `map` to reuse its native memory,
-- which the garbage collector does not account for.
function Generator:generate(seed, window, map)
  map = get_or_create_map(map)
  check_status(C.dg_generate(self, parse_seed(seed), to_native_rect(window), map))
  return map
end

-- Writes `count` maps to `into` contiguously. `options` may contain `layer`, `first` and `window`.
function Generator:batch(seed, count, into, options)
  options = options or {}
  local layer = options.layer or "floor"
  local first = options.first or 0
  check_status(C.dg_batch(self, parse_seed(seed), first, count, to_native_rect(options.window), layer, to_native_buffer(into)))
  return into
end

function Generator:bake(seed, path, window)
  check_status(C.dg_bake(self, parse_seed(seed), to_native_rect(window), path))
end

-- Creates a live world for `seed`. `options` may contain `chunk`, `margin`, `budget` and `background`.
function Generator:live(seed, options)
  return wrap_live(C.dg_live_new(self, parse_seed(seed), build_live_options(options), live_out))
end

for methods, native_function in pairs({ [World] = C.dg_world_read, [Live] = C.dg_live_read }) do
  function methods:read(window, map)
    map = get_or_create_map(map)
    check_status(native_function(self, to_native_rect(window), map))
    return map
  end
end

-- Calls `native_function` with `handle`, a query and an output array, and converts the results.
local function run_locate_query(native_function, handle, kind, x, y, count, max_distance)
  count = count or 1
  local query = ffi.new("DgLocateQuery", { { floor_coordinate(x), floor_coordinate(y) }, max_distance or 0, kind })
  local native_locations, count_out, locations = ffi.new("DgLocation[?]", count), ffi.new("size_t[1]"), {}
  check_status(native_function(handle, query, native_locations, count, count_out))
  for index = 1, tonumber(count_out[0]) do
    local location = native_locations[index - 1]
    local result = convert_point(location.at)
    result.id, result.kind, result.distance = tonumber(location.id), kind, location.distance
    result.category = ({ "site", "room", "entity" })[location.category + 1]
    result.seed = result.category == "site" and convert_seed(location.seed) or nil
    locations[index] = result
  end
  return locations
end

-- Returns the `count` sites, rooms or entities of `kind` that are nearest to (`x`, `y`), nearest first, without
-- generating cells. `count` defaults to 1, and `max_distance` to the default of the `locate` command.
function Generator:locate(seed, kind, x, y, count, max_distance)
  local function locate_with_seed(generator, ...)
    return C.dg_generator_locate(generator, parse_seed(seed), ...)
  end
  return run_locate_query(locate_with_seed, self, kind, x, y, count, max_distance)
end

for methods, native_function in pairs({ [World] = C.dg_world_locate, [Live] = C.dg_live_locate }) do
  function methods:locate(kind, x, y, count, max_distance)
    return run_locate_query(native_function, self, kind, x, y, count, max_distance)
  end
end

-- Returns the cells of layer `name` as bytes, or as floats for a field.
function Map:layer(name, into)
  if not into then
    check_status(C.dg_map_cell_bytes(self, name, uint32_out))
    check_status(C.dg_map_rect(self, rect))
    into = allocate_cells(uint32_out[0] == 4 and "float" or "uint8_t", rect.width * rect.height)
  end
  check_status(C.dg_map_copy(self, name, to_native_buffer(into)))
  return into
end

function Map:tiles(name, window, into)
  local native_rect = to_native_rect(window or self:rect())
  into = into or allocate_cells("uint16_t", native_rect.width * native_rect.height)
  check_status(C.dg_map_tiles(self, name, native_rect, to_native_buffer(into)))
  return into
end

local MAP_LIST_TYPES = {
  layers = "DgLayer",
  rooms = "DgRoom",
  links = "DgLink",
  doors = "DgDoor",
  entities = "DgEntity",
  sites = "DgSite",
  roads = "DgRoad",
  rivers = "DgRiver",
}
for name, element_type in pairs(MAP_LIST_TYPES) do
  local native_function = C["dg_map_" .. name]
  Map[name] = function(self)
    check_status(native_function(self, list))
    return read_list(self, element_type)
  end
end

-- Returns the palette of `layer`. The material of cell value 0 is at index 1.
function Map:materials(layer)
  check_status(C.dg_map_materials(self, layer, list))
  return read_list(self, "DgMaterial")
end

function Map:json()
  local text = ffi.new("const char*[1]")
  check_status(C.dg_map_json(self, text))
  return ffi.string(text[0])
end

-- Returns every cell of a shortest path, or an empty table if no path exists.
function Map:path(from_x, from_y, to_x, to_y, moves)
  from_x, from_y = floor_coordinate(from_x), floor_coordinate(from_y)
  to_x, to_y = floor_coordinate(to_x), floor_coordinate(to_y)
  check_status(C.dg_map_path(self, from_x, from_y, to_x, to_y, moves or "octile", list))
  return read_list(self, "DgPoint")
end

function Map:save(path, layer)
  check_status(C.dg_map_save(self, path, layer))
end

function Live:materials()
  check_status(C.dg_live_materials(self, list))
  return read_list(self, "DgMaterial")
end

function Live:set_view(view)
  check_status(C.dg_live_set_view(self, to_native_rect(view)))
end

-- Returns the chunks that became available, and the chunks that exited the view.
function Live:poll()
  check_status(C.dg_live_poll(self, list, second_list))
  return read_list(self, "DgRect"), read_list(self, "DgRect", second_list)
end

function Live:work(blocks)
  check_status(C.dg_live_work(self, blocks or 1, bool_out))
  return bool_out[0]
end

function Live:counters()
  local counters = ffi.new("DgCounters")
  check_status(C.dg_live_counters(self, counters))
  return counters
end

function Live:fill(window, channel, into)
  local native_rect = to_native_rect(window)
  into = into or allocate_cells("uint8_t", native_rect.width * native_rect.height)
  check_status(C.dg_live_fill(self, native_rect, channel, to_native_buffer(into)))
  return into
end

function Live:cell(x, y)
  local cell = ffi.new("DgCell")
  check_status(C.dg_live_cell(self, floor_coordinate(x), floor_coordinate(y), cell))
  return cell
end

function Live:damage(window, amount)
  check_status(C.dg_live_damage(self, to_native_rect(window), amount, list))
  return read_list(self, "DgDestroyed")
end

function Live:dig(window)
  return self:damage(window, 2 ^ 62)
end

function Live:blast(x, y, radius, amount)
  check_status(C.dg_live_blast(self, floor_coordinate(x), floor_coordinate(y), radius, amount, list))
  return read_list(self, "DgDestroyed")
end

function Live:build(window, material)
  local is_valid = material >= 0 and material < 256
  if not is_valid then
    error("`material` = " .. tostring(material) .. " is out of range: expected an index from 0 to 255")
  end
  check_status(C.dg_live_build(self, to_native_rect(window), material))
end

-- Runs one tick of material spreading. `turns` is a flat list of (source, target) material index pairs.
function Live:spread(window, turns, tick, min_neighbors, chance)
  local bytes = ffi.new("uint8_t[?]", #turns, turns)
  min_neighbors, chance = min_neighbors or 1, chance or 0.25
  check_status(C.dg_live_spread(self, to_native_rect(window), bytes, #turns / 2, min_neighbors, chance, tick, uint64_out))
  return tonumber(uint64_out[0])
end

-- Returns and clears the dirty rectangles to redraw and the edited cells.
function Live:take_dirty()
  check_status(C.dg_live_take_dirty(self, second_list, list))
  return read_list(self, "DgRect"), read_list(self, "DgPoint", second_list)
end

function Live:path(from_x, from_y, to_x, to_y, moves, bound)
  from_x, from_y = floor_coordinate(from_x), floor_coordinate(from_y)
  to_x, to_y = floor_coordinate(to_x), floor_coordinate(to_y)
  check_status(C.dg_live_path(self, from_x, from_y, to_x, to_y, moves or "octile", bound or 64, list))
  return read_list(self, "DgPoint")
end

-- Returns the cells that are visible from (`x`, `y`) within `radius`. If `block_diagonals` is true, two walls
-- that touch at a corner block the line of sight between them.
function Live:field_of_view(x, y, radius, block_diagonals)
  x, y = floor_coordinate(x), floor_coordinate(y)
  check_status(C.dg_live_compute_field_of_view(self, x, y, radius, block_diagonals or false, list))
  return read_list(self, "DgPoint")
end

-- Returns whether filling `window` would disconnect the floor, and any cells to dig to reconnect it.
function Live:would_cut(window, reach)
  check_status(C.dg_live_would_cut(self, to_native_rect(window), reach or 16, bool_out, list))
  return bool_out[0], read_list(self, "DgPoint")
end

function Live:set_host_data(text)
  check_status(C.dg_live_set_host_data(self, text, #text))
end

function Live:host_data()
  check_status(C.dg_live_host_data(self, list))
  return ffi.string(list.items, list.count)
end

function Live:save(path)
  check_status(C.dg_live_save(self, path))
end

function Live:load(path)
  check_status(C.dg_live_load(self, path))
end

return delvegen
