"""Small helpers that know nothing of plans: text, file trees and graph searches."""
