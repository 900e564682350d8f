#include "matching/matcher.h"

namespace holdfast {
namespace {

bool Selects(const Selector& selector, const Envelope& envelope) {
  return selector.context == envelope.context &&
         (selector.source == kAnyPeer || selector.source == envelope.source) &&
         ((selector.tag ^ envelope.tag) & ~selector.ignore) == 0;
}

Envelope KeyOf(const Selector& selector) {
  return {selector.source, selector.tag & ~selector.ignore, selector.context};
}

}  // namespace

Matcher::Posted* Matcher::FindReceive(const Envelope& envelope) {
  Posted* earliest = nullptr;
  for (const Shape& shape : shapes_) {
    Posted* front = shape.receives.Front(shape.KeyOf(envelope));
    if (front != nullptr && (earliest == nullptr || front->order < earliest->order))
      earliest = front;
  }
  for (Posted* receive = scanned_receives_.front();
       receive != nullptr && (earliest == nullptr || receive->order < earliest->order);
       receive = scanned_receives_.After(*receive)) {
    if (Selects(receive->selector, envelope)) return receive;
  }
  return earliest;
}

Matcher::Unexpected* Matcher::FindMessage(const Selector& selector) {
  if (messages_.empty()) return nullptr;
  if (const Shape* shape = ShapeOf(selector)) {
    const Entry* entry = shape->messages.Front(KeyOf(selector));
    return entry == nullptr ? nullptr : entry->message;
  }
  Unexpected* message = messages_.front();
  while (message != nullptr && !Selects(selector, message->envelope)) {
    message = messages_.After(*message);
  }
  return message;
}

void Matcher::Post(Posted& receive) {
  receive.order = ++posts_;
  if (Shape* shape = ShapeOf(receive.selector)) {
    shape->receives.PushBack(KeyOf(receive.selector), receive);
  } else {
    scanned_receives_.PushBack(receive);
  }
}

void Matcher::Keep(Unexpected& message) {
  messages_.PushBack(message);
  for (Shape& shape : shapes_) Index(shape, message);
}

void Matcher::Remove(Posted& receive) {
  if (Shape* shape = ShapeOf(receive.selector)) {
    shape->receives.Remove(KeyOf(receive.selector), receive);
  } else {
    receive.Unlink();
  }
}

void Matcher::Remove(Unexpected& message) {
  message.Unlink();
  for (auto shape = shapes_.rbegin(); shape != shapes_.rend(); ++shape) {
    Entry& entry = *std::exchange(message.entries_, message.entries_->in_earlier_shape);
    shape->messages.Remove(shape->KeyOf(message.envelope), entry);
    entries_.Destroy(entry);
  }
}

Matcher::Shape* Matcher::ShapeOf(const Selector& selector) {
  const bool any_source = selector.source == kAnyPeer;
  for (Shape& shape : shapes_) {
    if (shape.any_source == any_source && shape.ignore == selector.ignore) return &shape;
  }
  return AddShape(selector);
}

[[gnu::noinline]] Matcher::Shape* Matcher::AddShape(const Selector& selector) {
  if (selector.ignore != 0) {
    if (masked_shapes_ == kMaxMaskedShapes) return nullptr;
    ++masked_shapes_;
  }
  Shape& shape = shapes_.emplace_back(Shape{selector.source == kAnyPeer, selector.ignore});
  for (Unexpected* kept = messages_.front(); kept != nullptr; kept = messages_.After(*kept)) {
    Index(shape, *kept);
  }
  return &shape;
}

void Matcher::Index(Shape& shape, Unexpected& message) {
  Entry& entry = entries_.Create();
  entry.message = &message;
  entry.in_earlier_shape = std::exchange(message.entries_, &entry);
  shape.messages.PushBack(shape.KeyOf(message.envelope), entry);
}

}  // namespace holdfast
