HOLDFAST_1 {
  global:
    holdfast_*;
};

HOLDFAST_CXX_2 {
  global:
    extern "C++" {
      holdfast::Address::*;
      holdfast::ApplySetting*;
      holdfast::CompletionQueue::*;
      holdfast::Domain::*;
      holdfast::Endpoint::*;
      holdfast::FatesFrom*;
      holdfast::Locator::*;
      holdfast::OptionsFromEnvironment*;
      holdfast::Region::*;
      holdfast::Request::*;
      holdfast::Settings*;
      holdfast::SimulatedDatagram::*;
      holdfast::Simulation::*;
    };
  local: *;
};
