"""The experiments of Afzal and Tahir (VISAPP 2021) on SumMe and TVSum: features, training, scoring, skims."""
