# Usage: perl - POOL_DEVICE FIRST_ID LAST_ID
# Makes empty thin devices, which take one block of the pool's metadata each.
# It sends what `dmsetup message` would: starting that a thousand times takes minutes under emulation.
my ($pool, $first, $last) = @ARGV;
my $DM_TARGET_MSG = 0xC138FD0E;
open my $control, '+<', '/dev/mapper/control' or die $!;
for my $id ($first .. $last) {
  # struct dm_ioctl (version, total size, offset of the data, name), then struct dm_target_msg
  my $request = pack 'L3 L2 x28 Z264 x8 Z64', 4, 0, 0, 384, 312, $pool, "create_thin $id";
  ioctl $control, $DM_TARGET_MSG, $request or die "create_thin $id: $!";
}
