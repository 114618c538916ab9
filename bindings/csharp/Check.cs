// Usage: mono Check.exe CATALOGUE, with a writable working directory.

using System;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using Delvegen;

static class BindingTests
{
    static void AssertTrue(bool condition, [CallerLineNumber] int line = 0)
    {
        if (!condition) throw new Exception($"assertion failed at line {line}");
    }

    static void AssertThrows(Action call, Status status, string expectedMessage)
    {
        try { call(); }
        catch (DelvegenException error) when (error.Status == status && error.Message.Contains(expectedMessage)) { return; }
        throw new Exception($"expected a {status} exception whose message contains: {expectedMessage}");
    }

    static uint UpdateCrc(uint crc, uint word)
    {
        crc ^= word;
        for (var bit = 0; bit < 32; bit++) crc = crc >> 1 ^ (crc & 1) * 0xedb88320;
        return crc;
    }

    static void TestCatalogueChecksumsMatch(string[] lines)
    {
        AssertTrue(lines.Length > 100);
        foreach (var fields in lines.Select(line => line.Split(' ')))
        {
            var bounds = fields[2].Split(',', 'x').Select(long.Parse).ToArray();
            using (var generator = new Generator(fields[0]))
            using (var map = generator.Generate(ulong.Parse(fields[1]), new Area(bounds[0], bounds[1], bounds[2], bounds[3])))
            {
                var words = map.Layers().SelectMany(layer => layer.Kind == Kind.Field
                    ? map.Floats(layer.Name).Select(value => (uint)BitConverter.SingleToInt32Bits(value))
                    : map.Bytes(layer.Name).Select(value => (uint)value));
                AssertTrue((~words.Aggregate(uint.MaxValue, UpdateCrc)).ToString("x8") == fields[3]);
            }
        }
    }

    static void TestDungeonHasFeaturesTilesAndPaths()
    {
        var generator = new Generator("dungeon-keys");
        generator.Bake(Generator.Seed("1"), "höhle.dlv");
        var map = new World("höhle.dlv").Read();
        AssertTrue(map.Bytes().SequenceEqual(generator.Generate(1).Bytes()) && map.Area.Equals(generator.Area));
        Entity start = map.Entities().Single(entity => entity.Kind == "start"), exit = map.Entities().Single(entity => entity.Kind == "exit");
        AssertTrue(map.Rooms().Single(room => room.Id == start.Room).Kind == "entrance" && !start.Blocks && start.Opens == -1);
        AssertTrue(map.Path(start.At, exit.At).Last().Equals(exit.At) && map.Path(start.At, new Point()).Length == 0);
        AssertTrue(map.Doors().Count(door => door.Lock >= 0) >= 3 && map.Links().Length >= map.Rooms().Length - 1);
        AssertTrue(map.Materials("cells")[1].Name == "wall" && map.Json().Contains("\"solution\""));
        ushort[] tiles = map.Tiles("wall"), flippedTiles = map.Tiles("wall", flipY: true);
        AssertTrue(Enumerable.Range(0, 10000).All(cell => tiles[cell] == flippedTiles[(99 - cell / 100) * 100 + cell % 100]) && tiles.Distinct().Count() > 9);
        byte[] batchCells = new byte[3 * 10000], lastMapCells = new byte[10000];
        generator.Batch(1, 3, batchCells);
        generator.Batch(1, 1, lastMapCells, first: 2);
        AssertTrue(batchCells.Skip(20000).SequenceEqual(lastMapCells) && lastMapCells.Contains((byte)1));
        map.Save("level.txt");
        AssertTrue(File.ReadAllText("level.txt").Count(symbol => symbol == '.') == map.Bytes().Sum(cell => cell));
    }

    static void TestLiveWorldStreamsEditsAndSaves()
    {
        var options = LiveOptions.Default;
        options.Margin = 0;
        options.Background = false;
        var text = "material = [{ name = 'grün', hardness = 80 }, { name = 'ore' }]\nstep = [{ op = 'fill', wall = 1 }]";
        using (var world = new LiveWorld(Generator.Parse(text), 1, options))
        {
            world.SetView(new Area(-16, 0, 32, 16));
            while (world.Work()) { }
            world.Poll(out var arrived, out var left);
            AssertTrue(arrived.Length == 2 && left.Length == 0 && world.Counters.Waits == 0 && world.Materials()[0].Name == "grün");
            AssertTrue(world.Blast(new Point(-3, 5), 1, 80)[2].At.X == -3 && world.TakeDirty(out var cells)[0].Width == 5 && cells.Length == 5);
            AssertTrue(world.WouldCut(new Area(-3, 5, 1, 1), out var repair) && repair.Length == 3 && world.FieldOfView(new Point(-3, 5), 1).Length >= 5);
            world.Build(new Area(20, 20, 1, 1), 1);
            AssertTrue(world.Spread(new Area(0, 0, 40, 40), new byte[] { 0, 1 }, 0, chance: 1) == 8);
            world.Damage(new Area(9, 9, 1, 1), 40);
            world.HostData = new byte[] { 7 };
            world.Save("game.dls");
        }
        using (var world = new LiveWorld("game.dls"))
        {
            var row = new byte[5];
            world.Fill(new Area(-5, 5, 5, 1), "stage", row);
            AssertTrue(row.SequenceEqual(new byte[] { 0, 4, 4, 4, 0 }) && world.Cell(new Point(9, 9)).Health == 40 && world.Cell(new Point(-3, 5)).IsFloor);
            // Create a diagonal gap between the walls at (-2, 6) and (-3, 7).
            world.Dig(new Area(-2, 7, 1, 1));
            AssertTrue(world.FieldOfView(new Point(-3, 6), 3, blockDiagonals: true).Length < world.FieldOfView(new Point(-3, 6), 3).Length);
            AssertTrue(world.HostData.Single() == 7 && world.Path(new Point(-4, 5), new Point(-2, 5)).Length == 3);
            AssertTrue(world.Dig(new Area(0, 0, 2, 2)).Length == 4 && world.Read(new Area(0, 0, 3, 3)).Bytes().Sum(cell => cell) == 4);
            world.Load("game.dls");
            AssertTrue(!world.Cell(new Point()).IsFloor);
        }
    }

    static void TestWindowTilesAndWarnings()
    {
        var generator = new Generator("cave-world", "level=3");
        var window = new Area(0, 0, 64, 64);
        AssertTrue(generator.Generate(1, window).Tiles("wall").SequenceEqual(generator.Generate(1, new Area(-9, -9, 99, 99)).Tiles("wall", window)));
        AssertTrue(generator.GetWarnings().Single().Contains("`level` = 3 has no effect") && new Generator("cave").GetWarnings().Length == 0);
    }

    static void TestLocateMatchesMapFeatures()
    {
        var generator = Generator.Parse("step = [{ op = 'noise', frequency = 0.004, into = 'height' }, { op = 'rivers', min_catchment = 3 }," +
            " { op = 'fill', wall = 0 }, { op = 'sites', kind = 'village', spacing = 80 }, { op = 'roads' }]", "size=600x600");
        var map = generator.Generate(1);
        var road = map.Roads().Last();
        var site = map.Sites().Single(candidate => candidate.Id == road.ToSite);
        AssertTrue(site.Kind == "village" && road.Points.Last().Equals(site.At) && road.Width > 0);
        AssertTrue(map.Rivers().Last().Points.Length > 1 && map.Rivers().Last().Width > 0);
        var near = new Point(site.At.X - 3, site.At.Y + 4);
        var locations = generator.Locate(1, "village", near, 2);
        AssertTrue(locations[0].Id == site.Id && locations[0].Seed == site.Seed && locations[0].Distance == 5);
        AssertTrue(locations[1].Category == FeatureCategory.Site && locations[1].Distance >= 75);
        generator.Bake(1, "villages.dlv");
        AssertTrue(new World("villages.dlv").Locate("village", near, 2).SequenceEqual(locations));
        using (var world = new LiveWorld(generator, 1))
            AssertTrue(world.Locate("village", near, 2, maxDistance: 5).Single().At.Equals(site.At));
        AssertThrows(() => generator.Locate(1, "vilage", near), Status.BadArgument, "did you mean `village`");
    }

    static void Main(string[] arguments)
    {
        TestCatalogueChecksumsMatch(File.ReadAllLines(arguments[0]));
        TestDungeonHasFeaturesTilesAndPaths();
        TestLiveWorldStreamsEditsAndSaves();
        TestWindowTilesAndWarnings();
        TestLocateMatchesMapFeatures();
        AssertThrows(() => new Generator("cave", "fill.wall=7"), Status.BadRecipe, "wall");
        AssertThrows(() => new Generator("cave").Generate(1).CopyTo(new byte[9]), Status.BadArgument, "9 bytes");
        AssertThrows(() => new Generator("cave").Generate(1).Floats("floor"), Status.BadArgument, "array of byte");
        AssertThrows(() => new Generator("cave").Batch(1, 1, new int[4800]), Status.BadArgument, "array of byte");
        AssertThrows(() => new World("höhlen.dlv"), Status.Io, "höhlen.dlv");
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }
}
