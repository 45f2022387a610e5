"""The frozen records that pass between the parts. They know no benchmark's columns or number of options."""
