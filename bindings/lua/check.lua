-- Usage: luajit check.lua CATALOGUE, with a writable working directory.

local bit, ffi, delvegen = require("bit"), require("ffi"), require("delvegen")

local function assert_error(expected_message, ...)
  local succeeded, message = pcall(...)
  assert(not succeeded and message:find(expected_message, 1, true), message)
end

local case_count = 0
for line in io.lines(arg[1]) do
  local name, seed, x, y, width, height, expected_crc = line:match("(%S+) (%d+) (.-),(.-),(%d+)x(%d+) (%x+)")
  local window = { loadstring("return " .. x .. "LL, " .. y .. "LL, " .. width .. ", " .. height)() }
  local map, crc = delvegen.generator(name):generate(seed, window), -1
  for _, layer in ipairs(map:layers()) do
    local cells = map:layer(layer.name)
    for cell = 0, width * height - 1 do
      crc = bit.bxor(crc, layer.kind == "field" and ffi.cast("int32_t*", cells)[cell] or cells[cell])
      for _ = 1, 32 do
        crc = bit.bxor(bit.rshift(crc, 1), bit.band(-bit.band(crc, 1), 0xedb88320))
      end
    end
  end
  assert(bit.tohex(bit.bnot(crc)) == expected_crc, line)
  case_count = case_count + 1
end
assert(case_count > 100)

local dungeon_generator = delvegen.generator("dungeon-keys", { theme = "snow", features = true, size = { 100, 100 } })
dungeon_generator:bake(1, "level.dlv")
local level, entities = delvegen.world("level.dlv"):read(), {}
for _, entity in ipairs(level:entities()) do
  entities[entity.kind] = entity
end
local path = level:path(entities.start.x, entities.start.y, entities.exit.x, entities.exit.y, "four")
assert(path[#path].x == entities.exit.x and entities.key.opens and not entities.start.opens and level:json():find("snow/"))
assert(level:rooms()[entities.start.room].kind == "entrance" and #level:links() > 9 and level:doors()[1].facing)
assert(level:materials("cells")[2].name == "wall" and level:tiles("prop", { entities.exit.x, entities.exit.y })[0] > 0)
local floor, flipped = dungeon_generator:generate(1):layer("floor"), ffi.new("uint8_t[?]", 12800)
level:layer("floor", { data = flipped, stride = 128, flip_y = true })
for cell = 0, 9999 do
  assert(floor[cell] == flipped[(99 - math.floor(cell / 100)) * 128 + cell % 100])
end
local batch = dungeon_generator:batch(1, 3, ffi.new("uint8_t[?]", 30000))
local last_map = dungeon_generator:batch(1, 1, floor, { first = 2 })
assert(ffi.string(batch + 20000, 10000) == ffi.string(last_map, 10000))
assert(ffi.string(batch, 10000) ~= ffi.string(last_map, 10000))

local text = "material = [{ name = 'rock' }, { name = 'ore' }]\nstep = [{ op = 'fill', wall = 1 }]"
local world = delvegen.parse(text):live("hello", { margin = 0, background = false })
world:set_view({ -16, 0, 32, 16 })
repeat
until not world:work()
assert(#world:poll() == 2 and world:counters().waits == 0 and world:materials()[2].name == "ore")
assert(world:blast(-3, 5, 1, 100)[3].x == -3 and world:take_dirty()[1].width == 5 and world:would_cut({ -3, 5 }))
world:build({ 20, 20 }, 1)
assert(world:spread({ 0, 0, 40, 40 }, { 0, 1 }, 0, 1, 1) == 8 and #world:dig({ 0, 0, 2, 2 }) == 4)
world:set_host_data("a\0b")
world:save("game.dls")
world = delvegen.open_live("game.dls")
assert(ffi.string(world:fill({ -5, 5, 5, 1 }, "stage"), 5) == "\0\4\4\4\0" and world:host_data() == "a\0b")
assert(world:cell(-3, 5).is_floor and #world:path(-4, 5, -2, 5) == 3 and #world:field_of_view(-3, 5, 1) >= 5)
assert(world:read({ 1, 1, 2, 1 }):layer("floor")[0] == 1)

local caves, window = delvegen.generator("cave-world", { level = 3 }), { 0, 0, 64, 64 }
local edge_tiles = caves:generate(1, window):tiles("wall")
local inner_tiles = caves:generate(1, { -9, -9, 99, 99 }):tiles("wall", window)
assert(ffi.string(edge_tiles, 8192) == ffi.string(inner_tiles, 8192))
assert(#dungeon_generator:get_warnings() == 0 and caves:get_warnings()[1]:find("`level` = 3 has no effect", 1, true))
-- Create a diagonal gap between the walls at (-2, 6) and (-3, 7).
world:dig({ -2, 7 })
assert(#world:field_of_view(-3, 6, 3, true) < #world:field_of_view(-3, 6, 3))

local village_recipe = "step = [{ op = 'noise', frequency = 0.004, into = 'height' }, { op = 'rivers', min_catchment = 3 },"
  .. " { op = 'fill', wall = 0 }, { op = 'sites', kind = 'village', spacing = 80 }, { op = 'roads' }]"
local villages = delvegen.parse(village_recipe, { size = { 600, 600 } })
local village_map = villages:generate(1)
local site, road, river = village_map:sites()[2], village_map:roads()[2], village_map:rivers()[2]
assert(#river.points > 1 and river.width > 0)
assert(villages:locate(1, "village", road.points[1].x, road.points[1].y)[1].id == road.sites[1])
villages:bake(1, "villages.dlv")
for _, locations in ipairs({
  villages:locate(1, site.kind, site.x - 3, site.y + 4, 2, 5),
  delvegen.world("villages.dlv"):locate(site.kind, site.x - 3, site.y + 4),
  villages:live(1):locate(site.kind, site.x - 3, site.y + 4),
}) do
  assert(#locations == 1 and locations[1].id == site.id and locations[1].distance == 5 and locations[1].seed == site.seed)
end

assert_error("did you mean `village`", villages.locate, villages, 1, "vilage", 0, 0)
assert_error("did you mean `cave`", delvegen.generator, "cavee")
assert_error("9 bytes", level.layer, level, "floor", ffi.new("uint8_t[9]"))
assert_error("not a save", world.load, world, "level.dlv")
collectgarbage()
