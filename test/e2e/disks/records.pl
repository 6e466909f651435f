# Usage: records.pl write|check DEVICE NAME FIRST [LAST]
# write: writes and flushes numbered records until one fails, and acknowledges each on the console, which outlives a power cut.
# check: prints the numbers of the records from FIRST to LAST that are not there.
use strict;
use Fcntl;
use IO::Handle;

my ($verb, $device, $name, $first, $last) = @ARGV;

sysopen(my $volume, $device, O_RDWR) or die "$device: $!";
my $stride = int(sysseek($volume, 0, 2) / 1024 / 4096) * 4096;

# In 512Mi, a record has a stripe to itself. When the power fails, parity RAID that already lacks a leg may spoil the
# stripe that was being written, and nothing can be done about that. Each of the stripe's chunks gets its turn.
sub offset { my ($number) = @_; return ($number % 1024) * $stride + ($number % 4) * (64 << 10) % $stride }
sub record { my ($number) = @_; return pack('a4096', "EARLIER-TENANT $name $number") }

if ($verb eq 'write') {
  sysopen(my $console, '/dev/ttyS0', O_WRONLY | O_NOCTTY) or die $!;
  for (my $number = $first; $number < $first + 1000; $number++) {
    sysseek($volume, offset($number), 0);
    syswrite($volume, record($number)) == 4096 && $volume->sync or exit;
    syswrite($console, "<flushed $name $number>\n");
    select(undef, undef, undef, 0.25);
  }
} else {
  system('blockdev', '--flushbufs', $device) == 0 or die "cannot drop the cache of $device";
  for my $number ($first .. $last) {
    sysseek($volume, offset($number), 0);
    sysread($volume, my $found, 4096);
    print "$number\n" if $found ne record($number);
  }
}
