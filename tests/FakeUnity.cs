// Stubs for the Unity APIs that docs/unity.md uses, so that its example can be compiled and run.

namespace UnityEngine
{
    public class MonoBehaviour { }

    public struct BoundsInt
    {
        public readonly int Top, CellCount;
        public BoundsInt(int x, int y, int z, int width, int height, int depth) { Top = y + height; CellCount = width * height * depth; }
    }
}

namespace UnityEngine.Tilemaps
{
    public class TileBase { }

    public class Tilemap
    {
        public bool IsFilled;
        public void SetTilesBlock(BoundsInt block, TileBase[] tiles) =>
            IsFilled = block.Top == 0 && block.CellCount == tiles.Length && System.Array.Exists(tiles, tile => tile != null);
    }
}

class TestRunner
{
    static int Main()
    {
        var atlas = System.Array.ConvertAll(new int[ushort.MaxValue], _ => new TileBase());
        var level = new Level { ground = new Tilemap(), walls = new Tilemap(), atlas = atlas };
        var privateInstanceFlags = System.Reflection.BindingFlags.NonPublic | System.Reflection.BindingFlags.Instance;
        typeof(Level).GetMethod("Start", privateInstanceFlags).Invoke(level, null);
        return level.ground.IsFilled && level.walls.IsFilled ? 0 : 1;
    }
}
