pub struct Upkeep;
