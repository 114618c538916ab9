// C# bindings for delvegen. Copy this file into a project, next to the native library. delvegen.h documents
// each native function.

using System;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text;

namespace Delvegen
{
    public enum Status { Ok, BadArgument, BadRecipe, TooLarge, NoMap, Io, BadFile, Panic }

    public enum Kind { Plane, Field, Materials }

    public enum Facing { North, East, South, West }

    public enum FeatureCategory { Site, Room, Entity }

    public sealed class DelvegenException : Exception
    {
        public Status Status { get; }

        internal DelvegenException(Status status, string message) : base(message) { Status = status; }
    }

    /// <summary>The coordinates of a cell. X increases to the right and Y increases downward.</summary>
    public struct Point
    {
        public long X, Y;

        public Point(long x, long y) { X = x; Y = y; }
    }

    /// <summary>A rectangle of cells, where X and Y are the coordinates of the top-left cell.</summary>
    public struct Area
    {
        public long X, Y, Width, Height;

        public Area(long x, long y, long width, long height) { X = x; Y = y; Width = width; Height = height; }

        public long Cells => checked(Width * Height);
    }

    public struct Link { public ulong A, B; }

    /// <summary>A door of a room. Lock is -1 if the door has no lock.</summary>
    public struct Door { public ulong Id; public Area Bounds; public ulong Room; public Facing Facing; public int Lock; }

    public struct Destroyed { public Point At; public byte Material; }

    public struct Counters { public ulong Hits, Misses, Waits, Queued, CachedBytes, EditBytes; }

    public struct Cell
    {
        public uint Health, FullHealth;
        public byte Material, Stage;
        [MarshalAs(UnmanagedType.U1)] public bool IsFloor;
    }

    public struct Layer { [MarshalAs(UnmanagedType.LPUTF8Str)] public string Name; public Kind Kind; }

    public struct Material
    {
        [MarshalAs(UnmanagedType.LPUTF8Str)] public string Name;
        public uint Color, Hardness;
        [MarshalAs(UnmanagedType.U1)] public bool Solid, Unbreakable;
    }

    public struct Room
    {
        public ulong Id;
        public Area Bounds;
        public Point Center;
        [MarshalAs(UnmanagedType.LPUTF8Str)] public string Kind;
    }

    /// <summary>An entity. Room is 0 if it is outside every room, and Opens is -1 unless it is a key.</summary>
    public struct Entity
    {
        public ulong Id;
        public Point At;
        public ulong Room;
        [MarshalAs(UnmanagedType.LPUTF8Str)] public string Kind;
        public int Opens;
        [MarshalAs(UnmanagedType.U1)] public bool Blocks;
    }

    /// <summary>A point of interest. Seed is unique to the site, for a map such as a dungeon below it.</summary>
    public struct Site
    {
        public ulong Id;
        public Point At;
        public ulong Seed;
        [MarshalAs(UnmanagedType.LPUTF8Str)] public string Kind;
    }

    /// <summary>A road whose Points lead from the site with id FromSite to the site with id ToSite.</summary>
    public struct Road { public ulong Id, FromSite, ToSite; public Point[] Points; public uint Width; }

    /// <summary>A section of river whose Points lead downstream. Downstream is 0 if it ends in the sea or a lake.</summary>
    public struct River { public ulong Id, Downstream; public Point[] Points; public uint Width; }

    /// <summary>A result of Locate. At is the center of a room, and Seed is 0 unless it is a site.</summary>
    public struct Location { public ulong Id; public Point At; public double Distance; public ulong Seed; public FeatureCategory Category; }

    public struct LiveOptions
    {
        public ulong Budget;
        public uint Chunk, Margin;
        [MarshalAs(UnmanagedType.U1)] public bool Background;

        public static LiveOptions Default { get { Native.dg_live_defaults(out var options).ThrowIfError(); return options; } }
    }

    /// <summary>A native handle, which Dispose or the finalizer releases.</summary>
    public abstract class Handle : SafeHandle
    {
        internal Handle() : base(IntPtr.Zero, true) { }

        public override bool IsInvalid => handle == IntPtr.Zero;

        /// <summary>Copies a native list of blittable structs to a managed array.</summary>
        internal T[] CopyBlittableList<T>(Native.NativeList list) where T : struct
        {
            var items = new T[(int)list.Count];
            var bytes = new byte[items.Length * Marshal.SizeOf<T>()];
            if (items.Length == 0) return items;
            Marshal.Copy(list.Pointer, bytes, 0, bytes.Length);
            GC.KeepAlive(this);
            var pin = GCHandle.Alloc(items, GCHandleType.Pinned);
            Marshal.Copy(bytes, 0, pin.AddrOfPinnedObject(), bytes.Length);
            pin.Free();
            return items;
        }

        internal T[] MarshalList<T>(Native.NativeList list) where T : struct
        {
            var items = new T[(int)list.Count];
            for (int index = 0, size = Marshal.SizeOf<T>(); index < items.Length; index++)
                items[index] = Marshal.PtrToStructure<T>(list.Pointer + index * size);
            GC.KeepAlive(this);
            return items;
        }
    }

    /// <summary>A validated recipe. It is thread-safe.</summary>
    public sealed class Generator : Handle
    {
        /// <summary>
        /// Creates a generator from `recipe`, a preset name or a TOML file path, with `settings` such as
        /// "size=80x60" and "fill.wall=0.5".
        /// </summary>
        public Generator(string recipe, params string[] settings) : this(Native.dg_generator_open, recipe, settings) { }

        /// <summary>Creates a generator from the recipe text `toml`, such as the contents of a TextAsset.</summary>
        public static Generator Parse(string toml, params string[] settings) => new Generator(Native.dg_generator_parse, toml, settings);

        delegate Status GeneratorFactory(byte[] recipe, IntPtr[] settings, UIntPtr count, out IntPtr generator);

        Generator(GeneratorFactory open, string recipe, string[] settings)
        {
            var pins = settings.Select(setting => GCHandle.Alloc(setting.ToUtf8(), GCHandleType.Pinned)).ToList();
            var status = open(recipe.ToUtf8(), pins.Select(pin => pin.AddrOfPinnedObject()).ToArray(), (UIntPtr)pins.Count, out handle);
            pins.ForEach(pin => pin.Free());
            status.ThrowIfError();
        }

        /// <summary>Converts `text` to a seed with the same rules as the --seed flag.</summary>
        public static ulong Seed(string text) { Native.dg_seed(text.ToUtf8(), out var seed).ThrowIfError(); return seed; }

        /// <summary>The bounds of the world. Width or Height is 0 along an endless axis.</summary>
        public Area Area { get { Native.dg_generator_rect(this, out var area).ThrowIfError(); return area; } }

        /// <summary>Returns one warning for each recipe setting that has no effect. Show them to the recipe's author.</summary>
        public string[] GetWarnings()
        {
            Native.dg_generator_get_warnings(this, out var text).ThrowIfError();
            var lines = Marshal.PtrToStringUTF8(text);
            GC.KeepAlive(this);
            return lines.Split(new[] { '\n' }, StringSplitOptions.RemoveEmptyEntries);
        }

        /// <summary>
        /// Generates `window`, or the entire world if it is null. Pass an existing map as `into` to reuse its
        /// memory.
        /// </summary>
        public Map Generate(ulong seed, Area? window = null, Map into = null) =>
            Map.FillOrCreate(into, map => Native.dg_generate(this, seed, window.ToNullableArray(), map));

        /// <summary>Generates `count` maps in parallel, and writes `layer` of each to `into` contiguously.</summary>
        public void Batch(ulong seed, long count, Array into, string layer = "floor", long first = 0, Area? window = null)
        {
            Native.dg_batch_cell_bytes(this, layer.ToUtf8(), out var size).ThrowIfError();
            into.CheckElementType(size, layer);
            using (var pin = new Native.PinnedBuffer(into, 0, false))
                Native.dg_batch(this, seed, first, count, window.ToNullableArray(), layer.ToUtf8(), ref pin.Buffer).ThrowIfError();
        }

        /// <summary>
        /// Returns the `count` sites, rooms or entities of `kind` that are nearest to `near`, nearest first, without
        /// generating cells. A `maxDistance` of 0 selects the default of the `locate` command.
        /// </summary>
        public Location[] Locate(ulong seed, string kind, Point near, int count = 1, ulong maxDistance = 0) =>
            Native.RunLocateQuery(kind, near, count, maxDistance, (ref Native.LocateQuery query, Location[] locations, out UIntPtr resultCount) =>
                Native.dg_generator_locate(this, seed, ref query, locations, (UIntPtr)count, out resultCount));

        public void Bake(ulong seed, string path, Area? window = null) => Native.dg_bake(this, seed, window.ToNullableArray(), path.ToUtf8()).ThrowIfError();

        protected override bool ReleaseHandle() { Native.dg_generator_free(handle); return true; }
    }

    /// <summary>The layers and features of a window. Use it from one thread at a time.</summary>
    public sealed class Map : Handle
    {
        public Map() { Native.dg_map_new(out handle).ThrowIfError(); }

        internal static Map FillOrCreate(Map into, Func<Map, Status> fill)
        {
            var map = into ?? new Map();
            fill(map).ThrowIfError();
            return map;
        }

        public Area Area { get { Native.dg_map_rect(this, out var area).ThrowIfError(); return area; } }

        public Layer[] Layers() { Native.dg_map_layers(this, out var list).ThrowIfError(); return MarshalList<Layer>(list); }
        public Material[] Materials(string layer) { Native.dg_map_materials(this, layer.ToUtf8(), out var list).ThrowIfError(); return MarshalList<Material>(list); }
        public Room[] Rooms() { Native.dg_map_rooms(this, out var list).ThrowIfError(); return MarshalList<Room>(list); }
        public Link[] Links() { Native.dg_map_links(this, out var list).ThrowIfError(); return CopyBlittableList<Link>(list); }
        public Door[] Doors() { Native.dg_map_doors(this, out var list).ThrowIfError(); return CopyBlittableList<Door>(list); }
        public Entity[] Entities() { Native.dg_map_entities(this, out var list).ThrowIfError(); return MarshalList<Entity>(list); }
        public Site[] Sites() { Native.dg_map_sites(this, out var list).ThrowIfError(); return MarshalList<Site>(list); }

        public Road[] Roads()
        {
            Native.dg_map_roads(this, out var list).ThrowIfError();
            return Array.ConvertAll(MarshalList<Native.NativeRoad>(list), road =>
                new Road { Id = road.Id, FromSite = road.FromSite, ToSite = road.ToSite, Points = CopyBlittableList<Point>(road.Points), Width = road.Width });
        }

        public River[] Rivers()
        {
            Native.dg_map_rivers(this, out var list).ThrowIfError();
            return Array.ConvertAll(MarshalList<Native.NativeRiver>(list), river =>
                new River { Id = river.Id, Downstream = river.Downstream, Points = CopyBlittableList<Point>(river.Points), Width = river.Width });
        }

        /// <summary>Returns the map in the .json map format, without the cells.</summary>
        public string Json()
        {
            Native.dg_map_json(this, out var text).ThrowIfError();
            var json = Marshal.PtrToStringUTF8(text);
            GC.KeepAlive(this);
            return json;
        }

        /// <summary>
        /// Copies `layer` to `into` in row-major order, as bytes, or as floats for a field. `stride` is in
        /// bytes.
        /// </summary>
        public void CopyTo(Array into, string layer = "floor", bool flipY = false, int stride = 0)
        {
            var name = layer.ToUtf8();
            Native.dg_map_cell_bytes(this, name, out var size).ThrowIfError();
            into.CheckElementType(size, layer);
            using (var pin = new Native.PinnedBuffer(into, stride, flipY))
                Native.dg_map_copy(this, name, ref pin.Buffer).ThrowIfError();
        }

        public byte[] Bytes(string layer = "floor", bool flipY = false) { var cells = new byte[Area.Cells]; CopyTo(cells, layer, flipY); return cells; }
        public float[] Floats(string layer, bool flipY = false) { var cells = new float[Area.Cells]; CopyTo(cells, layer, flipY); return cells; }

        /// <summary>
        /// Returns the tile ids of `layer`, which is "ground", "wall", "prop" or "effect". The tiles of
        /// adjacent windows are seamless. The call is fastest if the map extends one cell beyond `window` on
        /// each side.
        /// </summary>
        public ushort[] Tiles(string layer, Area? window = null, bool flipY = false)
        {
            var ids = new ushort[(window ?? Area).Cells];
            using (var pin = new Native.PinnedBuffer(ids, 0, flipY))
                Native.dg_map_tiles(this, layer.ToUtf8(), window.ToNullableArray(), ref pin.Buffer).ThrowIfError();
            return ids;
        }

        /// <summary>
        /// Returns every cell of a shortest path, or an empty array if no path exists. `moves` is "four" or
        /// "octile".
        /// </summary>
        public Point[] Path(Point from, Point to, string moves = "octile")
        {
            Native.dg_map_path(this, from.X, from.Y, to.X, to.Y, moves.ToUtf8(), out var list).ThrowIfError();
            return CopyBlittableList<Point>(list);
        }

        public void Save(string path, string layer = null) => Native.dg_map_save(this, path.ToUtf8(), layer.ToUtf8()).ThrowIfError();

        protected override bool ReleaseHandle() { Native.dg_map_free(handle); return true; }
    }

    /// <summary>An open baked world file. It is thread-safe.</summary>
    public sealed class World : Handle
    {
        public World(string path) { Native.dg_world_open(path.ToUtf8(), out handle).ThrowIfError(); }

        public Area Area { get { Native.dg_world_rect(this, out var area).ThrowIfError(); return area; } }

        public Map Read(Area? window = null, Map into = null) => Map.FillOrCreate(into, map => Native.dg_world_read(this, window.ToNullableArray(), map));

        /// <summary>Returns the nearest features in the baked rectangle, as Generator.Locate does.</summary>
        public Location[] Locate(string kind, Point near, int count = 1, ulong maxDistance = 0) =>
            Native.RunLocateQuery(kind, near, count, maxDistance, (ref Native.LocateQuery query, Location[] locations, out UIntPtr resultCount) =>
                Native.dg_world_locate(this, ref query, locations, (UIntPtr)count, out resultCount));

        protected override bool ReleaseHandle() { Native.dg_world_free(handle); return true; }
    }

    /// <summary>
    /// A world that streams chunks around a view, and can be edited and saved. Use it from one thread at a
    /// time.
    /// </summary>
    public sealed class LiveWorld : Handle
    {
        public LiveWorld(Generator generator, ulong seed, LiveOptions? options = null)
        {
            var resolvedOptions = options ?? LiveOptions.Default;
            Native.dg_live_new(generator, seed, ref resolvedOptions, out handle).ThrowIfError();
        }

        /// <summary>Opens a live world from the .dlv file or save file at `path`.</summary>
        public LiveWorld(string path, LiveOptions? options = null)
        {
            var resolvedOptions = options ?? LiveOptions.Default;
            Native.dg_live_open(path.ToUtf8(), ref resolvedOptions, out handle).ThrowIfError();
        }

        public Material[] Materials() { Native.dg_live_materials(this, out var list).ThrowIfError(); return MarshalList<Material>(list); }
        public Counters Counters { get { Native.dg_live_counters(this, out var counters).ThrowIfError(); return counters; } }

        /// <summary>Application-defined bytes that are saved and loaded with the edits.</summary>
        public byte[] HostData
        {
            get { Native.dg_live_host_data(this, out var list).ThrowIfError(); return CopyBlittableList<byte>(list); }
            set { Native.dg_live_set_host_data(this, value, (UIntPtr)value.Length).ThrowIfError(); }
        }

        public void SetView(Area view) => Native.dg_live_set_view(this, ref view).ThrowIfError();

        /// <summary>
        /// Returns the chunks that became available in `arrived`, and the chunks that exited the view in
        /// `left`. Process `left` first.
        /// </summary>
        public void Poll(out Area[] arrived, out Area[] left)
        {
            Native.dg_live_poll(this, out var arrivedList, out var leftList).ThrowIfError();
            arrived = CopyBlittableList<Area>(arrivedList);
            left = CopyBlittableList<Area>(leftList);
        }

        /// <summary>
        /// Generates at most `blocks` blocks if there is no background thread. Returns whether more blocks
        /// are pending.
        /// </summary>
        public bool Work(uint blocks = 1) { Native.dg_live_work(this, blocks, out var hasPendingBlocks).ThrowIfError(); return hasPendingBlocks != 0; }

        /// <summary>
        /// Writes one byte to `into` for each cell of `window`. `channel` is "floor", "material" or "stage", or
        /// one of the autotile sets "sides", "blob" and "dual".
        /// </summary>
        public void Fill(Area window, string channel, byte[] into, bool flipY = false, int stride = 0)
        {
            using (var pin = new Native.PinnedBuffer(into, stride, flipY))
                Native.dg_live_fill(this, ref window, channel.ToUtf8(), ref pin.Buffer).ThrowIfError();
        }

        public Map Read(Area window, Map into = null) => Map.FillOrCreate(into, map => Native.dg_live_read(this, ref window, map));
        public Cell Cell(Point at) { Native.dg_live_cell(this, at.X, at.Y, out var cell).ThrowIfError(); return cell; }

        public Destroyed[] Damage(Area area, long amount) { Native.dg_live_damage(this, ref area, amount, out var list).ThrowIfError(); return CopyBlittableList<Destroyed>(list); }
        public Destroyed[] Dig(Area area) => Damage(area, long.MaxValue);
        public void Build(Area area, byte material) => Native.dg_live_build(this, ref area, material).ThrowIfError();

        public Destroyed[] Blast(Point center, uint radius, long amount)
        {
            Native.dg_live_blast(this, center.X, center.Y, radius, amount, out var list).ThrowIfError();
            return CopyBlittableList<Destroyed>(list);
        }

        /// <summary>
        /// Runs one tick of material spreading, and returns the number of changed cells. `turns` contains pairs
        /// of a source material index and a target material index.
        /// </summary>
        public ulong Spread(Area area, byte[] turns, ulong tick, uint minNeighbors = 1, double chance = 0.25)
        {
            Native.dg_live_spread(this, ref area, turns, (UIntPtr)(turns.Length / 2), minNeighbors, chance, tick, out var changedCount).ThrowIfError();
            return changedCount;
        }

        /// <summary>Returns and clears the dirty rectangles to redraw. `cells` receives the edited cells.</summary>
        public Area[] TakeDirty(out Point[] cells)
        {
            Native.dg_live_take_dirty(this, out var changedCells, out var rects).ThrowIfError();
            cells = CopyBlittableList<Point>(changedCells);
            return CopyBlittableList<Area>(rects);
        }

        public Point[] Path(Point from, Point to, string moves = "octile", uint bound = 64)
        {
            Native.dg_live_path(this, from.X, from.Y, to.X, to.Y, moves.ToUtf8(), bound, out var list).ThrowIfError();
            return CopyBlittableList<Point>(list);
        }

        /// <summary>
        /// Returns the cells that are visible from `eye` within `radius`. If `blockDiagonals` is true, two
        /// walls that touch at a corner block the line of sight between them.
        /// </summary>
        public Point[] FieldOfView(Point eye, uint radius, bool blockDiagonals = false)
        {
            Native.dg_live_compute_field_of_view(this, eye.X, eye.Y, radius, blockDiagonals ? (byte)1 : (byte)0, out var list).ThrowIfError();
            return CopyBlittableList<Point>(list);
        }

        /// <summary>
        /// Returns whether filling `area` would disconnect the floor. `repair` receives any cells to dig to
        /// reconnect it.
        /// </summary>
        public bool WouldCut(Area area, out Point[] repair, uint reach = 16)
        {
            Native.dg_live_would_cut(this, ref area, reach, out var cuts, out var list).ThrowIfError();
            repair = CopyBlittableList<Point>(list);
            return cuts != 0;
        }

        /// <summary>Returns the nearest features, as Generator.Locate does. Edits do not affect the result.</summary>
        public Location[] Locate(string kind, Point near, int count = 1, ulong maxDistance = 0) =>
            Native.RunLocateQuery(kind, near, count, maxDistance, (ref Native.LocateQuery query, Location[] locations, out UIntPtr resultCount) =>
                Native.dg_live_locate(this, ref query, locations, (UIntPtr)count, out resultCount));

        public void Save(string path) => Native.dg_live_save(this, path.ToUtf8()).ThrowIfError();
        public void Load(string path) => Native.dg_live_load(this, path.ToUtf8()).ThrowIfError();

        protected override bool ReleaseHandle() { Native.dg_live_free(handle); return true; }
    }

    static class Native
    {
        const string LibraryName = "delvegen";

        [StructLayout(LayoutKind.Sequential)]
        internal struct NativeList { public IntPtr Pointer; public UIntPtr Count; }

        [StructLayout(LayoutKind.Sequential)]
        internal struct NativeBuffer { public IntPtr Data; public UIntPtr Bytes, Stride; public byte FlipY; }

#pragma warning disable 649 // Native code assigns the fields.
        internal struct NativeRoad { public ulong Id, FromSite, ToSite; public NativeList Points; public uint Width; }

        internal struct NativeRiver { public ulong Id, Downstream; public NativeList Points; public uint Width; }
#pragma warning restore 649

        [StructLayout(LayoutKind.Sequential)]
        internal struct LocateQuery { public Point Origin; public ulong MaxDistance; public IntPtr Kind; }

        internal delegate Status LocateFunction(ref LocateQuery query, Location[] locations, out UIntPtr resultCount);

        internal static Location[] RunLocateQuery(string kind, Point near, int count, ulong maxDistance, LocateFunction locate)
        {
            var locations = new Location[count];
            using (var pin = new PinnedBuffer((kind ?? throw new ArgumentNullException(nameof(kind))).ToUtf8(), 0, false))
            {
                var query = new LocateQuery { Origin = near, MaxDistance = maxDistance, Kind = pin.Buffer.Data };
                locate(ref query, locations, out var resultCount).ThrowIfError();
                Array.Resize(ref locations, (int)resultCount);
                return locations;
            }
        }

        internal sealed class PinnedBuffer : IDisposable
        {
            GCHandle pin;
            public NativeBuffer Buffer;

            public PinnedBuffer(Array array, int stride, bool flipY)
            {
                Buffer.Bytes = (UIntPtr)System.Buffer.ByteLength(array);
                Buffer.Stride = (UIntPtr)checked((uint)stride);
                Buffer.FlipY = (byte)(flipY ? 1 : 0);
                pin = GCHandle.Alloc(array, GCHandleType.Pinned);
                Buffer.Data = pin.AddrOfPinnedObject();
            }

            public void Dispose() => pin.Free();
        }

        internal static byte[] ToUtf8(this string text) => text == null ? null : Encoding.UTF8.GetBytes(text + "\0");
        internal static Area[] ToNullableArray(this Area? window) => window.HasValue ? new[] { window.Value } : null;

        internal static void CheckElementType(this Array array, uint cellBytes, string layer)
        {
            var type = array.GetType().GetElementType();
            if (cellBytes == 4 ? type != typeof(float) : type != typeof(byte) && type != typeof(bool))
                throw new DelvegenException(Status.BadArgument, $"`into` has element type {type}: expected an array of {(cellBytes == 4 ? "float" : "byte")} for layer `{layer}`");
        }

        internal static void ThrowIfError(this Status status)
        {
            if (status != Status.Ok) throw new DelvegenException(status, Marshal.PtrToStringUTF8(dg_last_error()));
        }

        [DllImport(LibraryName)] static extern IntPtr dg_last_error();
        [DllImport(LibraryName)] internal static extern Status dg_seed(byte[] text, out ulong seed);
        [DllImport(LibraryName)] internal static extern Status dg_generator_open(byte[] recipe, IntPtr[] settings, UIntPtr count, out IntPtr generator);
        [DllImport(LibraryName)] internal static extern Status dg_generator_parse(byte[] toml, IntPtr[] settings, UIntPtr count, out IntPtr generator);
        [DllImport(LibraryName)] internal static extern void dg_generator_free(IntPtr generator);
        [DllImport(LibraryName)] internal static extern Status dg_generator_get_warnings(Generator generator, out IntPtr text);
        [DllImport(LibraryName)] internal static extern Status dg_generator_rect(Generator generator, out Area area);
        [DllImport(LibraryName)] internal static extern Status dg_generate(Generator generator, ulong seed, Area[] window, Map map);
        [DllImport(LibraryName)] internal static extern Status dg_batch(Generator generator, ulong seed, long first, long count, Area[] window, byte[] layer, ref NativeBuffer buffer);
        [DllImport(LibraryName)] internal static extern Status dg_batch_cell_bytes(Generator generator, byte[] layer, out uint bytes);
        [DllImport(LibraryName)] internal static extern Status dg_bake(Generator generator, ulong seed, Area[] window, byte[] path);
        [DllImport(LibraryName)] internal static extern Status dg_map_new(out IntPtr map);
        [DllImport(LibraryName)] internal static extern void dg_map_free(IntPtr map);
        [DllImport(LibraryName)] internal static extern Status dg_map_rect(Map map, out Area area);
        [DllImport(LibraryName)] internal static extern Status dg_map_cell_bytes(Map map, byte[] layer, out uint bytes);
        [DllImport(LibraryName)] internal static extern Status dg_map_copy(Map map, byte[] layer, ref NativeBuffer buffer);
        [DllImport(LibraryName)] internal static extern Status dg_map_tiles(Map map, byte[] layer, Area[] window, ref NativeBuffer buffer);
        [DllImport(LibraryName)] internal static extern Status dg_map_layers(Map map, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_map_materials(Map map, byte[] layer, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_map_rooms(Map map, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_map_links(Map map, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_map_doors(Map map, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_map_entities(Map map, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_map_sites(Map map, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_map_roads(Map map, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_map_rivers(Map map, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_map_json(Map map, out IntPtr text);
        [DllImport(LibraryName)] internal static extern Status dg_map_path(Map map, long fromX, long fromY, long toX, long toY, byte[] moves, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_map_save(Map map, byte[] path, byte[] layer);
        [DllImport(LibraryName)] internal static extern Status dg_world_open(byte[] path, out IntPtr world);
        [DllImport(LibraryName)] internal static extern void dg_world_free(IntPtr world);
        [DllImport(LibraryName)] internal static extern Status dg_world_rect(World world, out Area area);
        [DllImport(LibraryName)] internal static extern Status dg_world_read(World world, Area[] window, Map map);
        [DllImport(LibraryName)] internal static extern Status dg_live_defaults(out LiveOptions options);
        [DllImport(LibraryName)] internal static extern Status dg_live_new(Generator generator, ulong seed, ref LiveOptions options, out IntPtr live);
        [DllImport(LibraryName)] internal static extern Status dg_live_open(byte[] path, ref LiveOptions options, out IntPtr live);
        [DllImport(LibraryName)] internal static extern void dg_live_free(IntPtr live);
        [DllImport(LibraryName)] internal static extern Status dg_live_materials(LiveWorld live, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_live_set_view(LiveWorld live, ref Area view);
        [DllImport(LibraryName)] internal static extern Status dg_live_poll(LiveWorld live, out NativeList arrived, out NativeList left);
        [DllImport(LibraryName)] internal static extern Status dg_live_work(LiveWorld live, uint blocks, out byte hasPendingBlocks);
        [DllImport(LibraryName)] internal static extern Status dg_live_counters(LiveWorld live, out Counters counters);
        [DllImport(LibraryName)] internal static extern Status dg_live_fill(LiveWorld live, ref Area window, byte[] channel, ref NativeBuffer buffer);
        [DllImport(LibraryName)] internal static extern Status dg_live_read(LiveWorld live, ref Area window, Map map);
        [DllImport(LibraryName)] internal static extern Status dg_live_cell(LiveWorld live, long x, long y, out Cell cell);
        [DllImport(LibraryName)] internal static extern Status dg_live_damage(LiveWorld live, ref Area area, long amount, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_live_blast(LiveWorld live, long x, long y, uint radius, long amount, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_live_build(LiveWorld live, ref Area area, byte material);
        [DllImport(LibraryName)] internal static extern Status dg_live_spread(LiveWorld live, ref Area area, byte[] turns, UIntPtr count, uint minNeighbors, double chance, ulong tick, out ulong changedCount);
        [DllImport(LibraryName)] internal static extern Status dg_live_take_dirty(LiveWorld live, out NativeList cells, out NativeList rects);
        [DllImport(LibraryName)] internal static extern Status dg_live_path(LiveWorld live, long fromX, long fromY, long toX, long toY, byte[] moves, uint bound, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_live_compute_field_of_view(LiveWorld live, long x, long y, uint radius, byte blockDiagonals, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_live_would_cut(LiveWorld live, ref Area area, uint reach, out byte cuts, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_live_set_host_data(LiveWorld live, byte[] data, UIntPtr count);
        [DllImport(LibraryName)] internal static extern Status dg_live_host_data(LiveWorld live, out NativeList list);
        [DllImport(LibraryName)] internal static extern Status dg_generator_locate(Generator generator, ulong seed, ref LocateQuery query, [Out] Location[] locations, UIntPtr count, out UIntPtr resultCount);
        [DllImport(LibraryName)] internal static extern Status dg_world_locate(World world, ref LocateQuery query, [Out] Location[] locations, UIntPtr count, out UIntPtr resultCount);
        [DllImport(LibraryName)] internal static extern Status dg_live_locate(LiveWorld live, ref LocateQuery query, [Out] Location[] locations, UIntPtr count, out UIntPtr resultCount);
        [DllImport(LibraryName)] internal static extern Status dg_live_save(LiveWorld live, byte[] path);
        [DllImport(LibraryName)] internal static extern Status dg_live_load(LiveWorld live, byte[] path);
    }
}
