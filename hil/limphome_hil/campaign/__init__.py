"""Many runs of one vehicle, over faults and conditions drawn at random."""
