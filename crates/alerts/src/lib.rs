pub struct Alerts;
